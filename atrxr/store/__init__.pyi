from .growing.archive import score_archive as score_archive
from .growing.archive import segment_archive as segment_archive
from .summary import Summary as Summary
from .summary import describe as describe
from .whole import check_whole as check_whole
from .whole import open_finished as open_finished
from .writing import write as write
