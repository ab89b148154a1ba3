import shutil

import pytest

from . import studies
from .site import site as make_site
from .site import why_not


@pytest.fixture(scope="package")
def empty_site(tmp_path_factory):
    if reason := why_not():
        pytest.skip(reason)
    with make_site(tmp_path_factory.mktemp("hosts")) as site:
        yield site


@pytest.fixture(scope="package")
def archive(tmp_path_factory):
    return studies.write_archive(tmp_path_factory.mktemp("archive"))


@pytest.fixture(scope="package")
def expected(empty_site, archive, tmp_path_factory):
    """What this process gets from the files, with threads, while the servers start."""
    empty_site.client.begin(studies.use_small_pieces)
    root = str(shutil.copytree(archive, tmp_path_factory.mktemp("local") / "archive"))
    with pytest.MonkeyPatch.context() as patch:
        studies.use_small_pieces(patch.setattr)
        results = {study.__name__: studies.run(study, root) for study in studies.ALL}
    empty_site.client.result()
    empty_site.share_kernels()
    empty_site.upload(archive, studies.ON_S3)
    return results


@pytest.fixture
def site(empty_site, expected):
    yield empty_site
    empty_site.release()
