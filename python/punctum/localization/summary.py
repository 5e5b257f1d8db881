"""What a run measured, kept and dropped, in words."""

from collections.abc import Mapping
from typing import Any

REASONS = {
    "no_data": "saturated or NaN",
    "no_spot": "too faint to be sure of",
    "outside": "moved away from their peak",
    "at_limit": "at the limit of the PSF's range",
    "not_converged": "did not converge",
    "singular": "not determined by their pixels",
    "spike": "hot pixels or cosmic rays",
    "duplicate": "found twice",
}


def describe_camera(attrs: Mapping[str, Any]) -> str:
    camera, sources, measured = attrs["camera"], attrs["sources"], attrs["measured"]
    parts = [f"{camera['pixel_size']:g} nm pixels ({sources['pixel_size']})"]
    if measured.get("kind") or sources["em_gain"] != "assumed":
        parts.append(
            f"{'EMCCD' if camera['em_gain'] > 1 else 'sCMOS or CCD'} ({_source(sources['em_gain'], measured)})"
        )
    else:
        parts.append("kind not determined")
    if measured.get("counts_per_photon"):
        parts.append(f"{_estimate(measured['counts_per_photon'])} counts per photon (measured)")
    elif sources["electrons_per_count"] == "given":
        parts.append(f"{camera['em_gain'] / camera['electrons_per_count']:.3g} counts per photon (given)")
    else:
        parts.append("counts per photon not determined")
    if sources["offset"] == "measured":
        parts.append(f"offset {_estimate(measured['offset'])} (measured)")
    elif sources["offset"] == "given":
        parts.append(f"offset {camera['offset']:g} (given)")
    if sources.get("saturation") == "measured":
        parts.append(f"saturates at {camera['saturation']:g}")
    if measured["hot_pixels"]:
        parts.append(f"{measured['hot_pixels']} hot pixels left out")
    return ", ".join(parts)


def describe_psf(attrs: Mapping[str, Any]) -> str:
    psf, source = attrs["psf"], attrs["sources"]["psf"]
    if psf["type"] != "gaussian":
        depths = ", z from {:.0f} to {:.0f} nm".format(*psf["z_range"]) if psf.get("z_range") else ""
        scaled = f", z scaled by {psf['z_scale']:g}" if psf.get("z_scale", 1) != 1 else ""
        return f"{psf['type'].replace('_', ' ')}{depths}{scaled} ({source})"
    widths = psf["sigma"] if isinstance(psf["sigma"], list) else [psf["sigma"]]
    text = f"Gaussian, sigma {' by '.join(f'{width:.1f}' for width in widths)}"
    if source == "measured":
        width = attrs["measured"]["sigma"]
        return f"{text} +- {width['error']:.1f} nm (measured on {width['spots']:,} spots)"
    return f"{text} nm ({source})"


def describe_dropped(attrs: Mapping[str, Any]) -> str:
    dropped = sorted(attrs["summary"]["dropped"].items(), key=lambda item: -item[1])
    return ", ".join(f"{count:,} {REASONS[reason]}" for reason, count in dropped) or "nothing"


def channel_records(attrs: Mapping[str, Any], names: list[Any]) -> dict[str, Mapping[str, Any]]:
    """The attrs of each of these channels by its name, as far as the table has them."""
    records = {str(record["channel"]["name"]): record for record in attrs.get("channels", ())}
    return {name: records[name] for name in map(str, names) if name in records}


def summarize(attrs: Mapping[str, Any]) -> str:
    """From the attrs of a table that `localize` made."""
    if "channels" in attrs:
        return "\n".join(map(summarize, attrs["channels"]))
    channel = f", channel {attrs['channel']['name']}" if "channel" in attrs else ""
    (start, stop), (_, _, width, height) = attrs["settings"]["frames"], attrs["settings"]["region"]
    kept = attrs["summary"]["kept"]
    return (
        f"{attrs['movie']['name'] or 'movie'}{channel}: {stop - start:,} frames of {height} x {width} pixels\n"
        f"  camera   {describe_camera(attrs)}\n"
        f"  PSF      {describe_psf(attrs)}\n"
        f"  kept     {kept:,} localizations, {kept / (stop - start):.1f} a frame\n"
        f"  dropped  {describe_dropped(attrs)}"
    )


def _source(source: str, measured: Mapping[str, Any]) -> str:
    return "measured" if source == "assumed" and measured.get("kind") else source


def _estimate(record: Mapping[str, float]) -> str:
    error = float(f"{record['error']:.2g}")
    return f"{record['value']:.4g} +- {error:g}"
