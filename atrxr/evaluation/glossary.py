"""The names of the figures of an evaluation, with their dimensions, meanings and units."""

MEANINGS = {
    "mean_ap": "AP, over all levels of IoU",
    "ap_50": "AP at IoU 0.5",
    "ap_75": "AP at IoU 0.75",
    **{f"ap_{area}": f"AP of {area} targets" for area in ("small", "medium", "large")},
    **{f"ar_{area}": f"AR of {area} targets" for area in ("small", "medium", "large")},
    **{f"ar_{most}": f"AR with up to {most} of a class in a frame" for most in (1, 10, 100)},
    "ap": "average precision",
    "precision_curve": "best precision at this recall or more",
    "class_ap": "AP of the class, over all levels of IoU",
    "class_precision": "precision of the class",
    "class_recall": "recall of the class",
    "class_targets": "targets of the class",
    "precision": "precision",
    "recall": "recall",
    "p_d": "probability of detection",
    "f1": "F1",
    "false_alarms_per_frame": "false alarms per frame",
    "mean_error": "mean error of a frame",
    "false_pixel_rate": "share of valid pixels in false alarms, Fa",
    "pixel_iou": "IoU of all pixels",
    "niou": "mean IoU of a frame's pixels, nIoU",
    "false_alarms_per_hour": "false alarms per hour",
    "time_to_detection": "median time to a track's first detection",
    "never_found": "share of tracks that are never found",
    "targets": "targets",
    "frames": "frames that the detector was run on",
    "clips": "clips that those frames are in",
    "tracks": "tracks",
    "errors": "errors at the threshold",
    "roc_threshold": "threshold",
    "roc_p_d": "probability of detection",
    "roc_false_alarms_per_frame": "false alarms per frame",
}
UNITS = {"false_alarms_per_hour": "1/h", "time_to_detection": "s"}
ENDINGS = {
    "_difference_low": "lower end of the 95% interval of the difference in {}",
    "_difference_high": "upper end of the 95% interval of the difference in {}",
    "_difference": "difference from the first detector in {}",
    "_low": "lower end of the 95% interval of {}",
    "_high": "upper end of the 95% interval of {}",
    "_p_value": "p-value of the difference in {}",
    "_verdict": "verdict against the first detector on {}",
    "": "{}",
}
DIMS: dict[str, tuple[str, ...]] = {
    "ap": ("class", "iou"),
    "precision_curve": ("class", "iou", "recall_level"),
    "errors": ("kind",),
    **dict.fromkeys(("class_ap", "class_ap_low", "class_ap_high"), ("class",)),
    **dict.fromkeys(("class_precision", "class_recall", "class_targets"), ("class",)),
    **dict.fromkeys(("roc_threshold", "roc_p_d", "roc_false_alarms_per_frame"), ("roc_point",)),
}
LOWER_IS_BETTER = {
    "false_alarms_per_frame",
    "false_alarms_per_hour",
    "false_pixel_rate",
    "mean_error",
    "never_found",
    "time_to_detection",
}


def about(name: str) -> dict[str, str]:
    """The attributes of a variable of `summarize`. They are empty for any other name."""
    for ending, words in ENDINGS.items():
        if name.endswith(ending) and (figure := name.removesuffix(ending)) in MEANINGS:
            units = "1" if ending in ("_p_value", "_verdict") else UNITS.get(figure, "1")
            return {"long_name": words.format(MEANINGS[figure]), "units": units}
    return {}
