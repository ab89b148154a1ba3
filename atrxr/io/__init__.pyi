from .index import Index as Index
from .labels.boxes import read_boxes as read_boxes
from .stack import open_stack as open_stack
