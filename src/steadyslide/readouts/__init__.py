"""The read-outs of `measure`. This file imports none of them, so that --help stays instant."""

# Each marker as it is printed, and the `Readout` that measures it.
READOUTS = {
    "p16": "height:StainedHeight",
    "CD3": "cells:CellDensity",
    "CD8": "cells:CellDensity",
}
MARKERS = {name.lower(): name for name in READOUTS}  # as --marker and results spell them
