"""What SciPy's reader of NetCDF-3 keeps to itself."""

from scipy.io import netcdf_file, netcdf_variable


def release_map(dataset: netcdf_file) -> None:
    """Let a file's memory map close with its last view, and not with the file and a warning."""
    dataset._mm_buf = None


def attributes(variable: netcdf_variable) -> dict[str, object]:
    return variable._attributes
