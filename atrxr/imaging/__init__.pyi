from .camera import Camera as Camera
from .degrading import degrade as degrade
from .ranges import johnson as johnson
from .ranges import performance as performance
