"""What OME, Leica, Aperio, Hamamatsu and ImageJ say of a TIFF's picture, beyond its tags."""

import re
from xml.etree.ElementTree import Element

import numpy as np
from defusedxml import ElementTree
from tifffile import TiffFile

from steadyslide.io.slides.backends.tiff_image import MICRONS, tagged_mpp
from steadyslide.io.slides.backends.tiff_layout import Plane

FLUORESCENCE_ATTRIBUTES = {"Fluor", "EmissionWavelength", "ExcitationWavelength"}
NDPI_OFFSETS = 65422, 65423

_APERIO_MPP = re.compile(r"\|\s*MPP\s*=\s*(\d+[.,]?\d*)")
_NAME = re.compile(r"[\w -]{1,40}")
_PRIMARY = re.compile(r"(?<![a-z])(r|g|b|red|green|blue)(?![a-z])")


def parse_xml(tiff: TiffFile) -> Element:
    """Call this before tifffile reads the XML for its series, so that entities are refused."""
    return ElementTree.fromstring(tiff.ome_metadata or tiff.scn_metadata or "<none/>")


class Metadata:
    def __init__(self, tiff: TiffFile, xml: Element, plane: Plane) -> None:
        self._tiff, self._xml, self._page = tiff, xml, plane.page
        # The nth OME image of a size is the nth series of that size.
        size = plane.box[2:]
        alike = [s for s in tiff.series if (s.keyframe.imagewidth, s.keyframe.imagelength) == size]
        found = xml.findall(f".//{{*}}Pixels[@SizeX='{size[0]}'][@SizeY='{size[1]}']")
        described = (
            pixels for one, pixels in zip(alike, found, strict=False) if one is plane.series
        )
        self._pixels = next(described, Element("Pixels"))
        self._channels = self._pixels.findall("{*}Channel")
        is_named = plane.series.kind != "svs" or not self._page.is_tiled  # it goes by position
        own = self._page.tags.valueof("PageName") or self._page.description.split("\n")[-1]
        self.name = (plane.series.name if is_named else "") or (own if _NAME.fullmatch(own) else "")

    @property
    def mpp(self) -> tuple[float, float] | None:
        x, y = (
            float(self._pixels.get(name, 0)) * MICRONS.get(self._pixels.get(f"{name}Unit", "µm"), 0)
            for name in ("PhysicalSizeX", "PhysicalSizeY")
        )
        if self._tiff.is_svs and (stated := _APERIO_MPP.search(self._page.description)):
            x = y = float(stated[1].replace(",", ".")) if self._page.is_tiled else 0
        for image in self._xml.iterfind(".//{*}collection/{*}image"):
            own = image.find(f"{{*}}pixels/{{*}}dimension[@ifd='{self._page.index}']")
            if own is not None and (view := image.find("{*}view")) is not None:
                x, y = (
                    float(view.attrib[n]) / float(own.attrib[n]) / 1e3 for n in ("sizeX", "sizeY")
                )
        return (x, y) if x and y else tagged_mpp(self._page)

    @property
    def centre_offset_nm(self) -> tuple[int, int] | None:
        x, y = (self._page.tags.valueof(tag) for tag in NDPI_OFFSETS)
        return (x, y) if self._tiff.is_ndpi and None not in (x, y) else None

    @property
    def fluorescence(self) -> str | None:
        for channel in self._channels:
            is_alone = channel.get("SamplesPerPixel", "1") == "1"
            if is_alone and FLUORESCENCE_ATTRIBUTES & channel.attrib.keys():
                return "its OME metadata describe fluorescence channels"
        return None

    @property
    def channel_order(self) -> list[int] | None:
        """Return where red, green and blue are stored, by the channels' names or else colours."""
        imagej = self._tiff.imagej_metadata or {}
        names = [channel.get("Name", "") for channel in self._channels] or imagej.get("Labels", [])
        packed = [int(channel.get("Color", -1)) & 0xFFFFFFFF for channel in self._channels]
        colours = [list(colour.to_bytes(4))[:3] for colour in packed]
        colours = colours or [table[..., -1] for table in imagej.get("LUTs", [])]
        by_name = [found[1][0] for name in names[:3] if (found := _PRIMARY.search(name.lower()))]
        for initials in by_name, ["rgb"[np.argmax(colour)] for colour in colours]:
            if sorted(initials) == sorted("rgb"):
                return None if initials == list("rgb") else [initials.index(one) for one in "rgb"]
        return None
