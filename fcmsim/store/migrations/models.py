"""Bring the content of an old model.json to the current format. The file is left as it is."""

from pathlib import Path
from typing import Any

import numpy as np

from fcmsim.store.manifest import FORMAT, intact, read_manifest, read_table

Content = dict[str, Any]


def _envelope_from_table(folder: Path, K: int, channels: int) -> Content | None:
    """Format 1 kept each cluster's largest peaks only in clusters.csv, beside the model."""
    manifest = read_manifest(folder)
    if "clusters.csv" in intact(folder, manifest["files"]):
        peaks = np.asarray(read_table(folder, manifest, "clusters").get("peak", []), float)
        if len(peaks) == K * channels and (peaks > 0).all():
            peaks = peaks.reshape(K, channels)
            return {"peaks": peaks.tolist(), "largest_peak": peaks.max(axis=0).tolist()}
    return None


def _covariance(neighbours: list[list[int]], signs: list[list[int]]) -> list[list[float]]:
    """Give a covariance under which a gauge is well predicted by the mean of its neighbours."""
    links = np.zeros((len(signs), len(signs)))
    np.put_along_axis(links, np.array(neighbours, int), np.array(signs), axis=1)
    links = np.sign(links + links.T)
    precision = 10 * (np.diag(np.abs(links).sum(axis=1) + 0.01) - links)
    return list(np.linalg.inv(precision).tolist())


def _baseline(old: Content) -> Content:
    """Put the fixed limits of format 3 in the detector's terms. Every gauge was a waveform."""
    rms = np.array(old["rms"])
    K, C = rms.shape
    limits = np.full((K, 2, 2, 2 * C + 1), 1e-9)  # regimes × lengths × quantities × statistics
    limits[:, :, 0, :C] += 1.7 * np.array(old["span"])
    limits[:, :, 1, :C] = np.log((np.maximum(1.45, old["strong_rms"] / rms) + 0.5) / 1.5)[:, None]
    limits[:, 0, 1, :C] *= 3
    later = enumerate(old.get("later_levels", []))
    shifts = [np.eye(C)[c] * (level - old["level"][c]) for c, own in later for level in own]
    return {
        "units": [1.0] * C,
        "waveforms": [True] * C,
        "related": [False] * C,
        "levels": [old["level"]] * K,
        "rms": rms.clip(1e-100).tolist(),
        "level_covariance": np.eye(C).tolist(),
        "covariances": [_covariance(old["neighbours"], signs) for signs in old["signs"]],
        "centers": np.zeros_like(limits[:, 0]).tolist(),
        "limits": limits.tolist(),
        "later_levels": [shift.tolist() for shift in shifts],
        "calibrated": False,
    }


def lift_model(content: Content, folder: Path | None) -> Content:
    """`folder` is the result that holds the model, unless it has been copied out of there."""
    version = content.get("format_version", FORMAT)
    content = content | {"format_version": FORMAT}
    record = content.get("record")
    if version <= 1:  # it knew plain fuzzy c-means alone, and nothing of steps in training
        content |= {"shape": {"algorithm": "fcm"}, "standardize_rows": False, "envelope": None}
        if folder and record:
            sizes = len(content["centers"]), len(record["channels"])
            content["envelope"] = _envelope_from_table(folder, *sizes)
    if version <= 2:
        content["gauges"] = None  # it did not know what is usual for each
        if folder and len(content["centers"]) > 1:
            notes = read_manifest(folder).get("notes", [])
            content["structureless"] = any(note.startswith("No clusters") for note in notes)
        # Its amplitude was √2 too large at 0 Hz and at the Nyquist frequency, as are the centers.
        if record and record["features"] == "amplitude":
            record = record | {"features": "equivalent-sine"}
    if version <= 3:
        if record:
            content["record"] = {"date_order": ""} | record
        if gauges := content["gauges"]:
            content["gauges"] = gauges | {"baseline": _baseline(gauges)}
    return content
