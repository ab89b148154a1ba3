from .footage import every as every
from .moving import motion as motion
from .subtracting import residual as residual
