"""Choose a lens that finds a 0.3 m drone at 1,500 m, and watches as much sky as it can."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from atrxr import imaging, plot

NEEDED = 1500  # metres

Path("drone_camera.toml").write_text("""\
shape = [512, 640]
pitch = 12e-6
focal_length = [0.009, 0.014, 0.019, 0.025, 0.035, 0.05]    # the lenses on offer
f_number = 1.0
wavelength = 10e-6
netd = 0.04
frame_rate = 30
blur = 0.3                                                  # the lens's aberrations, in pixels
""")
camera = imaging.Camera.from_toml("drone_camera.toml")

grid = imaging.performance(
    camera,
    size=(0.3, 0.3),
    delta_t=5,
    r=np.arange(20, 4001, 20),
    transmission={1000: 0.62, 2000: 0.45, 5000: 0.28},
    alarms_per_hour=1,
    confirm=(3, 5),
)
lenses = grid[["field_of_view", "max_range", "detection_range"]].reset_coords(drop=True)
print(lenses.to_dataframe().round(1))

chosen = grid.sel(focal_length=grid.field_of_view.where(grid.max_range >= NEEDED).idxmax())
print(
    f"The {1000 * chosen.focal_length:.0f} mm lens sees {chosen.field_of_view:.1f} degrees, and "
    f"finds the drone 9 times in 10 at {chosen.max_range:,.0f} m, with 3 hits in 5 frames."
)

figure = Figure((13, 8), layout="constrained")
axes = figure.subplots(2, 2).ravel()
plot.roc_curves(grid, "r", ax=axes[0])
plot.mtf(camera, ax=axes[1])
plot.ranges(grid, "focal_length", ax=axes[2])
plot.ranges(grid, "field_of_view", ax=axes[3]).axhline(NEEDED, color="0.4", linestyle=":")
figure.savefig("lens_review.png", dpi=120)
