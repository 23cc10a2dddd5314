"""YOLOX-nano for people and heads. It needs the `detector` extra."""

from curation.core.errors import require_extra

require_extra("detector", "yolox", "faster_coco_eval")
