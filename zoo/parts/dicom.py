"""From a DICOM data set to the 8-bit pixels that a viewer shows (DICOM PS3.3, C.7.6.3 and C.11).

pydicom is an extra, so it is imported only once a scan has been read with it.
"""

from importlib.util import find_spec
from typing import Any

import numpy as np

from zoo.parts.pixels import eight_bit, rescaled, usual_values


def displayed(scan: Any) -> np.ndarray:
    """Apply the scan's rescale, and then its VOI table or first window. One with neither is stretched."""
    from pydicom.pixels import apply_color_lut

    if (frames := int(scan.get("NumberOfFrames") or 1)) > 1:
        raise ValueError(f"it has {frames:,} frames; save the one that is asked about")
    stored = _stored(scan)
    if scan.PhotometricInterpretation == "PALETTE COLOR":
        return eight_bit(apply_color_lut(stored, scan))
    if scan.SamplesPerPixel > 1:
        return eight_bit(stored)
    _lift_frame_settings(scan)
    values, padding = _in_modality_units(stored, scan), _padding(stored, scan)
    if scan.get("VOILUTSequence"):
        table = scan.VOILUTSequence[0]
        levels = rescaled(_looked_up(values, table, scan), 0, 2 ** table.LUTDescriptor[2] - 1)
    elif (window := _window(scan)) is not None:
        levels = _windowed(values, *window, scan.get("VOILUTFunction") or "LINEAR")
    else:
        usual = usual_values(values[~padding])
        levels = rescaled(values, usual[0], usual[-1])
    inverted = scan.PhotometricInterpretation == "MONOCHROME1" or scan.get("PresentationLUTShape") == "INVERSE"
    return np.where(padding, 0, 255 - levels if inverted else levels)


def _stored(scan: Any) -> np.ndarray:
    from pydicom import uid
    from pydicom.pixels import pixel_array

    syntax = scan.file_meta.get("TransferSyntaxUID")
    if syntax == uid.JPEGBaseline8Bit:  # by one decoder, whichever others are installed
        return pixel_array(scan, decoding_plugin="pillow")
    try:
        return pixel_array(scan)
    except RuntimeError as error:
        is_jpeg = syntax in (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes)
        if is_jpeg and not (find_spec("pylibjpeg") and find_spec("libjpeg")):
            needs = "the whole `dicom` extra: pip install pylibjpeg pylibjpeg-libjpeg"
            raise ValueError(f"it is compressed as {syntax.name}, which needs {needs}") from error
        raise


def _lift_frame_settings(scan: Any) -> None:
    """Copy an enhanced scan's rescale and window from its functional groups to where other scans have them."""
    for groups in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        for group in scan.get(groups) or ():
            for name in ("PixelValueTransformationSequence", "FrameVOILUTSequence"):
                for settings in group.get(name) or ():
                    scan.update(settings)


def _in_modality_units(stored: np.ndarray, scan: Any) -> np.ndarray:
    if scan.get("ModalityLUTSequence"):
        return _looked_up(stored, scan.ModalityLUTSequence[0], scan)
    return stored * np.float64(scan.get("RescaleSlope") or 1) + float(scan.get("RescaleIntercept") or 0)


def _padding(stored: np.ndarray, scan: Any) -> np.ndarray:
    """Mark the pixels that lie outside the scanned field."""
    ends = [end for name in ("PixelPaddingValue", "PixelPaddingRangeLimit") if (end := scan.get(name)) is not None]
    if not ends:
        return np.zeros(stored.shape, bool)
    ends = np.array(ends).astype(stored.dtype).tolist()  # a signed value is often written as unsigned
    return (stored >= min(ends)) & (stored <= max(ends))


def _looked_up(values: np.ndarray, table: Any, scan: Any) -> np.ndarray:
    """Apply a lookup table. pydicom's `apply_voi` wraps around in one of 8 bits that has over 256 entries."""
    entries, (count, first, _) = table.LUTData, table.LUTDescriptor
    if isinstance(entries, bytes):
        order = "<" if scan.original_encoding[1] else ">"
        entries = np.frombuffer(entries, "u1" if len(entries) < 2 * (count or 2**16) else f"{order}u2")
    return np.interp(values, first + np.arange(len(entries)), entries)


def _window(scan: Any) -> tuple[float, float] | None:
    """Return the first window's centre and width, unless either is blank or the width is zero."""
    centre, width = scan.get("WindowCenter"), scan.get("WindowWidth")
    if centre is None or width is None or np.ravel(width)[0] <= 0:
        return None
    return float(np.ravel(centre)[0]), float(np.ravel(width)[0])


def _windowed(values: np.ndarray, centre: float, width: float, function: str) -> np.ndarray:
    if function == "SIGMOID":
        return rescaled(np.tanh(2 * (values - centre) / width), -1, 1)
    # The standard's LINEAR counts whole values, so it has no meaning for a window that is narrower than one.
    last = 1 if function == "LINEAR" and width > 1 else 0
    return rescaled(values, centre - width / 2, centre + width / 2 - last)
