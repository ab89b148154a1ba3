import re

import pytest
from click.testing import CliRunner

from atrxr import demo
from atrxr.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run atrxr in an empty folder, and return what it printed. `fails` expects one error line."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
        assert (result.exit_code != 0) == fails, result.output
        assert "Compiling kernels" not in result.stdout
        output = re.sub("Compiling kernels.*\n", "", result.output)  # with a cold cache
        if fails:
            assert output.count("\n") == 1, output
        return output

    return run


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    """The folders of two sensors, of twelve small frames each. Do not change them."""
    return demo.write_archive(tmp_path_factory.mktemp("archive"), frames=12, shape=(48, 64))
