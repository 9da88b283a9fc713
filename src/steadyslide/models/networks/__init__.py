"""The networks. Each maps RGB from 0 to 255 to logits, and imports Keras only to be built."""

from steadyslide.models.networks.alexnet import AlexNet
from steadyslide.models.networks.applications import APPLICATIONS
from steadyslide.models.networks.base import Segmenter
from steadyslide.models.networks.compact import Compact, FiveConv
from steadyslide.models.networks.resnet import ResNet18

NETWORKS = {one.name: one for one in (Compact(), ResNet18(), AlexNet(), FiveConv(), *APPLICATIONS)}
SEGMENTERS = {name: one for name, one in NETWORKS.items() if isinstance(one, Segmenter)}
