from .copies import duplicates as duplicates
from .footage import every as every
from .incidents import events as events
from .moving import motion as motion
from .reviewing import clips as clips
from .reviewing import stretches as stretches
from .subtracting import residual as residual
