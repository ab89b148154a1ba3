"""Image complexity metrics and analytic ROCs for target detectors, over archives of any size.

Names load on first use, from the list in ``__init__.pyi``, so that importing the package is free.
"""

from importlib import import_module

import lazy_loader
import wrapt

__version__ = "0.4.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

wrapt.register_post_import_hook(lambda _: import_module(".accessor", __name__), "xarray")
