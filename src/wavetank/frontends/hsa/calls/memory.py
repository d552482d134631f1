"""Pools and regions, allocations, locked pages, and what a pointer is."""

import struct
from collections import Counter
from dataclasses import dataclass, field

from wavetank.chips import links
from wavetank.frontends.hsa import sysfs
from wavetank.frontends.hsa.calls import virtual
from wavetank.frontends.hsa.process import I32, U32, Process, call, flags, u32, u64
from wavetank.frontends.hsa.topology import HOST, Agent, Grain, Pool
from wavetank.frontends.transport.block import Block
from wavetank.frontends.transport.blocks import HOST_BYTES
from wavetank.frontends.transport.virtual import Virtual
from wavetank.frontends.transport.wire import CallError, require
from wavetank.semantics.state import PAGE_BYTES

_GLOBAL, _GROUP = 0, 3  # Segments.
_NEVER, _BY_DEFAULT, _ON_REQUEST = range(3)
_PCIE, _XGMI = 2, 4
_UNKNOWN, _ALLOCATED, _LOCKED, _, _IMPORTED, _RESERVED, _MAPPED = range(7)
_LINK = struct.Struct("<4I3?xII")
_POINTER_INFO = struct.Struct("<2I5QI?3x")
_RECOMMENDED_GRANULE = 2 << 20


@dataclass
class Owned:
    pool: Pool
    agents: set[Agent]  # That can reach it.
    user_data: int = 0
    on_free: list[tuple[int, int, int]] = field(default_factory=list)  # Functions, with pointers and data.


@dataclass
class Ledger:
    process: Process
    owned: dict[Block, Owned] = field(default_factory=dict)
    locks: Counter[int] = field(default_factory=Counter)  # By address.


def _capacity(process: Process, pool: Pool) -> int:
    if pool.grain is Grain.LDS:
        return process.chip.lds_kib_per_group << 10
    if pool.agent.is_gpu:
        return process.system.memory.capacity
    return HOST_BYTES


def _attributes(process: Process, pool: Pool) -> dict[int, bytes]:
    """Those that pools and regions share."""
    is_global = pool.grain is not Grain.LDS
    return {
        0: u32(_GLOBAL if is_global else _GROUP),
        1: u32(pool.grain),
        2: u64(_capacity(process, pool)),
        5: flags(is_global),  # Whether the runtime allocates in it, in what granule, and how aligned.
        **dict.fromkeys((6, 7), u64(PAGE_BYTES if is_global else 0)),
    }


def _largest(process: Process, pool: Pool) -> bytes:
    return u64(0 if pool.grain is Grain.LDS else _capacity(process, pool))


@call("hsa_amd_agent_iterate_memory_pools")
def iterate_pools(process: Process, page: int, first: int, agent: int) -> None:
    process.give_page(page, first, (pool.handle for pool in process.topology.agent(agent).pools))


@call("hsa_agent_iterate_regions")
def iterate_regions(process: Process, page: int, first: int, handle: int) -> None:
    """Unlike its pools, they are all that the agent can reach."""
    agent = process.topology.agent(handle)
    process.give_page(page, first, dict.fromkeys(pool.handle for pool in (*agent.pools, *HOST.pools)))


@call("hsa_amd_memory_pool_get_info")
def pool_info(process: Process, handle: int, attribute: U32, out: int) -> None:
    pool = process.topology.pool(handle)
    own = {
        15: flags(not pool.agent.is_gpu),  # Whether all agents can reach it.
        16: _largest(process, pool),
        17: u32(pool.agent.is_gpu),
        18: u64(0 if pool.grain is Grain.LDS else _RECOMMENDED_GRANULE if pool.agent.is_gpu else PAGE_BYTES),
    }
    process.answer(out, attribute, _attributes(process, pool) | own)


@call("hsa_region_get_info")
def region_info(process: Process, handle: int, attribute: U32, out: int) -> None:
    pool = process.topology.pool(handle, "INVALID_REGION")
    own = {4: _largest(process, pool), 0xA000: flags(not pool.agent.is_gpu)}
    process.answer(out, attribute, _attributes(process, pool) | own)


def access(agent: Agent, pool: Pool) -> int:
    """The host is told that there is no large BAR, so that runtimes copy through calls that we can see."""
    if agent == pool.agent:
        return _BY_DEFAULT
    return _NEVER if pool.grain is Grain.LDS or not agent.is_gpu else _ON_REQUEST


@call("hsa_amd_agent_memory_pool_get_info")
def agent_pool_info(process: Process, agent_handle: int, handle: int, attribute: U32, out: int) -> None:
    agent, pool = process.topology.agent(agent_handle), process.topology.pool(handle)
    reach = access(agent, pool)
    are_peers = agent.is_gpu and pool.agent.is_gpu
    between = links.between(process.chip, agent.gpu, pool.agent.gpu)
    is_xgmi = are_peers and between.is_xgmi
    kind, distance = (
        _XGMI if is_xgmi else _PCIE,
        sysfs.distance(between) if are_peers else sysfs.HOST_DISTANCE,
    )
    link = _LINK.pack(0, 0, 0, 0, True, True, is_xgmi, kind, distance)
    process.answer(out, attribute, {0: u32(reach), 1: u32(reach == _ON_REQUEST), 2: link})


def allocate_block(process: Process, pool: Pool, size: int, origin: str) -> Block:
    is_fine, blocks = pool.grain is not Grain.COARSE, process.blocks
    if pool.agent.is_gpu:
        gpu = pool.agent.gpu
        block = blocks.find(blocks.allocate("device", size, origin, is_fine, is_fine, gpu, seen_by=1 << gpu))
    else:
        block = blocks.find(blocks.allocate("pinned", size, origin, 0, is_fine))
    assert block is not None
    if pool.grain is Grain.KERNARG:
        # The host writes arguments there all the time, and the command processor reads them.
        del blocks.shared[block]
    elif process.is_checked:
        process.watch.allocated(block, process.caller)
    return block


def _allocate(process: Process, pool: Pool, size: int, out: int) -> None:
    require(size and out)
    require(pool.grain is not Grain.LDS and size <= _capacity(process, pool), "INVALID_ALLOCATION")
    origin = f"GPU {pool.agent.gpu}'s pool" if pool.agent.is_gpu else "the host's pool"
    block = allocate_block(process, pool, size, origin)
    process.part(Ledger).owned[block] = Owned(pool, {pool.agent})
    process.client.give_word(out, block.allocation.address)


@call("hsa_amd_memory_pool_allocate")
def allocate_in_pool(process: Process, handle: int, size: int, options: U32, out: int) -> None:
    _allocate(process, process.topology.pool(handle), size, out)


@call("hsa_memory_allocate")
def allocate_in_region(process: Process, handle: int, size: int, out: int) -> None:
    _allocate(process, process.topology.pool(handle, "INVALID_REGION"), size, out)


def _owned(process: Process, address: int, if_missing: str = "INVALID_ALLOCATION") -> tuple[Block, Owned]:
    block, owned = process.blocks.find(address), process.part(Ledger).owned
    if block is None or block not in owned:
        raise CallError(if_missing)
    return block, owned[block]


@call("hsa_amd_memory_pool_free", "hsa_memory_free")
def free(process: Process, address: int, notice: int) -> None:
    """client.c calls again after each `notice`."""
    if not address:
        return
    block, owned = _owned(process, address)
    require(address == block.allocation.address, "INVALID_ALLOCATION")
    if owned.on_free:
        process.client.write(notice, u64(*owned.on_free.pop(0)))
    else:
        del process.part(Ledger).owned[block]
        process.blocks.release(block)


@call("hsa_amd_register_deallocation_callback")
def add_free_callback(process: Process, address: int, function: int, data: int) -> None:
    require(address and function)
    _owned(process, address)[1].on_free.append((function, address, data))


@call("hsa_amd_deregister_deallocation_callback")
def remove_free_callback(process: Process, address: int, function: int) -> None:
    callbacks = _owned(process, address, "INVALID_ARGUMENT")[1].on_free
    kept = [each for each in callbacks if each[:2] != (function, address)]
    require(len(kept) < len(callbacks))
    callbacks[:] = kept


@call("hsa_amd_agents_allow_access")
def allow_access(process: Process, count: U32, agents: int, options: int, address: int) -> None:
    require(count and address and not options)
    wanted = {process.topology.agent(each) for each in process.words(agents, count)}
    block = process.blocks.find(address)
    if block is None:
        raise CallError("ERROR")
    if block.source == "mapped":
        virtual.allow(process, address, wanted)
    elif owned := process.part(Ledger).owned.get(block):
        owned.agents = wanted | {owned.pool.agent}
        # No GPU loses its access, since in AMD's runtime neighbours in a block keep it for each other.
        gpus = sum(1 << agent.gpu for agent in wanted if agent.is_gpu)
        process.blocks.allow(block, block.allocation.readers | gpus)


@call("hsa_memory_assign_agent")
def assign_agent(process: Process, address: int, agent: int, permission: U32) -> None:
    """AMD's runtime only checks it too."""
    require(address and 1 <= permission <= 3)
    process.topology.agent(agent)


@call("hsa_memory_register", "hsa_memory_deregister")
def register(process: Process, address: int, size: int) -> None:
    """It is a hint, which AMD's runtime only checks too."""
    require(size or not address or process.name.endswith("deregister"))


@call("hsa_amd_memory_lock_to_pool")
def lock_to_pool(
    process: Process, address: int, size: int, agents: int, count: I32, handle: int, options: U32, out: int
) -> None:
    require(address and size and out and bool(agents) == bool(count))
    pool = process.topology.pool(handle)
    require(not pool.agent.is_gpu, "INVALID_MEMORY_POOL")
    block = process.blocks.find(address)
    if block is None or block.kind == "registered":
        block = process.blocks.register(address, size, 0, pool.grain is not Grain.COARSE)
        # AMD's runtime pins pageable memory for a copy in the coarse pool, and mirroring that would be slow.
        registry = process.blocks.registry
        (registry.presume_exposed if pool.grain is Grain.COARSE else registry.expose)(block)
    process.part(Ledger).locks[address] += 1
    process.client.give_word(out, address)


@call("hsa_amd_memory_lock")
def lock(process: Process, address: int, size: int, agents: int, count: I32, out: int) -> None:
    lock_to_pool(process, address, size, agents, count, Pool(HOST, Grain.COARSE).handle, 0, out)


@call("hsa_amd_memory_unlock")
def unlock(process: Process, address: int) -> None:
    """In AMD's runtime it is no error if the address is not locked."""
    if address not in (locks := process.part(Ledger).locks):
        return
    locks[address] -= 1
    if not locks[address]:
        del locks[address]
        if (block := process.blocks.find(address)) and block.kind == "registered":
            process.blocks.registry.remove(block, address)


@call("hsa_amd_pointer_info")
def pointer_info(process: Process, address: int, out: int, size: U32, reach: int) -> None:
    require(address and size)
    room = min(size, _POINTER_INFO.size)
    kind, span, owned = _identify(process, address)
    if owned is None:
        process.client.write(
            out, _POINTER_INFO.pack(room, kind, *[span.start] * 2, len(span), *[0] * 4)[:room]
        )
        return
    host = span.start if HOST in owned.agents or not owned.pool.agent.is_gpu else 0
    fields = span.start, host, len(span), owned.user_data, owned.pool.agent.handle, owned.pool.grain
    process.client.write(out, _POINTER_INFO.pack(room, kind, *fields, True)[:room])
    process.client.write(reach, u64(len(owned.agents), *(agent.handle for agent in sorted(owned.agents))))


def _identify(process: Process, address: int) -> tuple[int, range, Owned | None]:
    blocks = process.blocks
    if (block := blocks.find(address)) is None:
        return (
            (_RESERVED, span, None) if (span := blocks.reserved.at(address)) else (_UNKNOWN, range(0), None)
        )
    if block.source == "mapped":
        mapping = process.part(Virtual).mapping(address)
        pool, _ = virtual.origin(mapping.physical)
        return _MAPPED, mapping.span, Owned(pool, virtual.agents_with(process, mapping.access))
    owned = process.part(Ledger).owned.get(block) or _implied(process, block)
    if block.kind == "registered":
        return _LOCKED, blocks.registry.registration(address) or block.span, owned
    return _IMPORTED if block.source == "imported" else _ALLOCATED, block.span, owned


def _implied(process: Process, block: Block) -> Owned:
    """For memory that came from no pool."""
    owners = (each for each in process.topology.agents[1:] if each.gpu == block.allocation.gpu)
    agent = next(owners, HOST) if block.on_device else HOST
    grain = Grain.FINE if block.allocation.fine_grained else Grain.COARSE
    return Owned(Pool(agent, grain), {agent} if block.kind == "code" else set(process.topology.agents[1:]))


@call("hsa_amd_pointer_info_set_userdata")
def set_user_data(process: Process, address: int, data: int) -> None:
    _owned(process, address, "INVALID_ARGUMENT")[1].user_data = data
