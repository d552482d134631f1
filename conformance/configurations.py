"""Every target, and the default one and the newest in both wave sizes."""

from wavetank import chips

CONFIGURATIONS = [("rx5700xt", 32), ("rx5700xt", 64)] + [
    (name, None) for name in chips.presets() if name != "rx5700xt"
]
CONFIGURATIONS += [("rx9070xt", 64)]
