from .camera import Camera as Camera
from .degrading import degrade as degrade
