from .camera import Camera as Camera
from .degrading import degrade as degrade
from .inserting import insert as insert
from .measuring import measured_performance as measured_performance
from .ranges import johnson as johnson
from .ranges import performance as performance
from .rendering import render as render
