from . import demo as demo
from . import detect as detect
from . import evaluation as evaluation
from . import io as io
from . import metrics as metrics
from . import plot as plot
from . import roc as roc
from . import store as store
from .evaluation.evaluating import evaluate as evaluate
from .evaluation.validation import validate as validate
from .io import open_stack as open_stack
from .learning.fitting import fit as fit
from .learning.model import load_model as load_model
from .metrics import metric as metric
from .plot.page import report as report
from .results.exporting import export as export
from .results.selection import balanced as balanced
from .results.selection import easiest as easiest
from .results.selection import hardest as hardest
from .scoring.details import metric_map as metric_map
from .scoring.details import metric_table as metric_table
from .scoring.scores import regions as regions
from .scoring.scores import score as score
from .scoring.scores import segment as segment
from .scoring.scores import similarity_cdf as similarity_cdf
from .store import write as write

__version__: str
