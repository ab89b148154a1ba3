from .slices import worst_slices as worst_slices
from .summarizing import summarize as summarize
