"""Princeton Instruments' SPE, whose header is read by imageio."""

from pathlib import Path
from xml.etree import ElementTree

from punctum.errors import InputError
from punctum.io.movies.images import ContiguousImages, Layout
from punctum.io.movies.info import MovieInfo, positive
from punctum.io.movies.recording import Recording
from punctum.io.movies.vendors.library import INCOMPLETE, load

_HEADER_BYTES = 4100


def read_spe(path: Path) -> Recording:
    """Reads versions 2 and 3. imageio's own frames would ignore the time stamps that 3 puts between them."""
    imageio = load("imageio.core", "SPE")
    plugin = load("imageio.plugins.spe", "SPE")
    if path.stat().st_size < _HEADER_BYTES:
        raise InputError(INCOMPLETE)
    request = imageio.Request(path, "r")
    try:
        file = plugin.SpePlugin(request, check_filesize=False)
        stack = file.properties()
        header = file.metadata(sdt_control=False)
    finally:
        request.finish()
    frames, rows, columns = map(int, stack.shape)
    layout = Layout(rows, columns, stack.dtype.newbyteorder("<"))
    gap = 0
    regions = len(header.get("ROIs", ()))
    if "__xml" in header:
        if b"</SpeFormat>" not in header["__xml"]:
            raise InputError(INCOMPLETE)
        [block] = ElementTree.fromstring(header["__xml"]).findall("{*}DataFormat/{*}DataBlock")
        gap = int(block.attrib["stride"]) - layout.nbytes
        regions = len(block)
    if regions > 1:
        raise InputError(f"each frame has {regions} regions of the sensor; export one as TIFF")
    stop = min(_HEADER_BYTES + frames * (layout.nbytes + gap), path.stat().st_size)
    info = MovieInfo(exposure=positive(f"{header.get('exposure_sec', 0):.6g}"))  # It is stored as float32.
    images = ContiguousImages(path, layout, start=_HEADER_BYTES, stop=stop, gap=gap)
    return Recording(images, planned={"time": frames}, describe=lambda frames: info)
