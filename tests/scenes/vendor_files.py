"""Writers of small vendor files, from the formats' descriptions."""

import struct

import numpy as np


def write_spe(path, pixels, stamp_bytes=None):
    """Version 2 or, with `stamp_bytes` after each frame, version 3."""
    frames, rows, columns = pixels.shape
    body = b"".join(frame.astype("<u2").tobytes() + b"\xff" * (stamp_bytes or 0) for frame in pixels)
    header, footer = bytearray(4100), ""
    fields = [("H", 42, columns), ("H", 656, rows), ("h", 108, 3), ("i", 1446, frames), ("f", 1992, 2.5)]
    if stamp_bytes is not None:
        fields += [("f", 1992, 3), ("Q", 678, 4100 + len(body))]
        footer = (
            '<SpeFormat xmlns="http://www.princetoninstruments.com/spe/2009"><DataFormat>'
            f'<DataBlock type="Frame" stride="{len(body) // frames}"><DataBlock type="Region"/></DataBlock>'
            "</DataFormat></SpeFormat>"
        )
    for kind, offset, value in fields:
        struct.pack_into("<" + kind, header, offset, value)
    path.write_bytes(header + body + footer.encode())
    return path


def write_sif(path, pixels):
    frames, rows, columns = pixels.shape
    header = (
        "Andor Technology Multi-Channel File\n65538 1\n"
        f"65547 0 0 1 0 -70 {' ' * 10}0 0.02 0.05 0.05 1 \0 0.05 1e-07 0 1 0 {'0 ' * 20}0\nDU897\n"
        "512 512 5\nm.sif \n65538 0\n\n65538 0 0 0 0 0 0\n65539 0\n"
        + "0 1 0 0\n" * 3
        + "0\n" * 6
        + f"65541 1 512 512 1 {frames} 1 {pixels.size} {rows * columns}\n65538 1 {rows} {columns} 1 1 1 0\n"
    )
    path.write_bytes((header + "0\n" * (frames + 1)).encode() + pixels.astype("<f4").tobytes())
    return path


def write_czi(path, pixels):
    """`pixels` is (time, scene, channel, rows, columns). The metadata and the index come before the images."""

    def segment(name, body):
        body = body.ljust(-(-len(body) // 32) * 32, b"\0")
        return struct.pack("<16sqq", name, len(body), len(body)) + body

    def entry(place, position):
        axes = [(b"X", 100, pixels.shape[4]), (b"Y", 200, pixels.shape[3])]
        axes += [(b"C", place[2], 1), (b"T", place[0], 1), (b"S", place[1], 1)]
        dimensions = b"".join(struct.pack("<4siifi", name, start, size, 0, size) for name, start, size in axes)
        return struct.pack("<2siqii6xi", b"DV", 1, position, 0, 0, len(axes)) + dimensions

    def directory(positions):
        return segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(places)) + b"".join(map(entry, places, positions)))

    def block(place, position):
        image = pixels[place].astype("<u2").tobytes()
        return segment(b"ZISRAWSUBBLOCK", struct.pack("<iiq240s", 0, 0, len(image), entry(place, position)) + image)

    channels = "".join(f'<Channel Name="C{i}"><ExposureTime>{i + 1}e7</ExposureTime></Channel>' for i in range(2))
    sides = "".join(f'<Distance Id="{axis}"><Value>1.08E-07</Value></Distance>' for axis in "XY")
    xml = (
        f"<ImageDocument><Metadata><Scaling><Items>{sides}</Items></Scaling><Information><Image>"
        f"<SizeT>{len(pixels)}</SizeT><Dimensions><Channels>{channels}</Channels>"
        "<T><Positions><Interval><Increment>0.05</Increment></Interval></Positions></T>"
        "</Dimensions></Image></Information></Metadata></ImageDocument>"
    ).encode()
    metadata = segment(b"ZISRAWMETADATA", struct.pack("<ii248x", len(xml), 0) + xml)
    header = segment(b"ZISRAWFILE", struct.pack("<ii44xqq444x", 1, 0, 544 + len(metadata), 544))
    places = list(np.ndindex(pixels.shape[:3]))
    first = len(header + metadata + directory([0] * len(places)))
    positions = first + len(block(places[0], 0)) * np.arange(len(places))
    path.write_bytes(header + metadata + directory(positions) + b"".join(map(block, places, positions)))
    return path


def write_zarr(path, pixels, axes, version=3):
    import zarr

    known = {"t": ("time", "millisecond", 50), "c": ("channel", None, 1)}
    kinds, units, scale = zip(*(known.get(name, ("space", "micrometer", 0.108)) for name in axes), strict=True)
    image = {
        "axes": [
            {"name": name, "type": kind} | ({"unit": unit} if unit else {})
            for name, kind, unit in zip(axes, kinds, units, strict=True)
        ],
        "datasets": [{"path": "0", "coordinateTransformations": [{"type": "scale", "scale": scale}]}],
    }
    ome = {"multiscales": [image], "omero": {"channels": [{"label": "C0"}, {"label": "C1"}]}}
    group = zarr.open_group(path, mode="w", zarr_format=version, attributes={"ome": ome} if version == 3 else ome)
    group.create_array("0", shape=pixels.shape, dtype=pixels.dtype, chunks=(4, *pixels.shape[1:]))[:] = pixels
    return path
