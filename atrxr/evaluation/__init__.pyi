from .summarizing import summarize as summarize
