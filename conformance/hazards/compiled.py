"""The hazards in all the code of a code object, whether or not any launch would run it."""

from collections.abc import Iterator
from types import SimpleNamespace

from conformance.hazards.comparison import CHIPS
from wavetank import binary, isa
from wavetank.code import graph
from wavetank.code.listing import Listing
from wavetank.sanitizer.hazards import search


def listings(code: binary.CodeObject) -> Iterator[Listing]:
    """Of each kernel, with the object's other functions if it makes calls."""
    target, image = isa.target(code.target), code.image(0)
    others = {each.address for each in code.functions} - {each.entry for each in code.kernels.values()}
    decoders = {wave: graph.Decoder(image, target, wave) for wave in (32, 64)}
    for kernel in code.kernels.values():
        decode = decoders[kernel.descriptor.wave].decode
        found = dict(graph.reachable(kernel.entry, decode))
        if any(each.effects.is_call for each in found.values()):
            found.update(pair for entry in others for pair in graph.reachable(entry, decode))
        program = {"addresses": list(found), "instructions": list(found.values())}
        yield Listing(SimpleNamespace(code=code, kernel=kernel, target=target, **program))


def hazards(listing: Listing) -> list[search.Hazard]:
    return search.find(listing, CHIPS[listing.target.base])
