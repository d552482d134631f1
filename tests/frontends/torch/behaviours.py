"""What PyTorch does with two GPUs, by its manual and its sources. test_device.py runs this under wavetank."""

import contextlib
import copy
import io
import multiprocessing
import pickle
import threading

import pytest
import torch
from torch import nn
from torch.nn import functional

MIB = 1 << 20


def same(found, expected, tolerance=1e-4):
    assert found.is_cuda
    torch.testing.assert_close(found.cpu(), expected, rtol=tolerance, atol=tolerance)


def on_both(module, *inputs, tolerance=1e-4):
    """The first result, and every gradient."""
    results = []
    for own, device in ((copy.deepcopy(module).cuda(), "cuda"), (module, "cpu")):
        given = [each.detach().to(device).requires_grad_(each.is_floating_point()) for each in inputs]
        result = own(*given)
        result = result[0] if isinstance(result, tuple) else result
        (result * torch.linspace(-1, 2, result.numel()).view(result.shape).to(device)).sum().backward()
        results.append(
            [result, *(each.grad for each in (*given, *own.parameters()) if each.grad is not None)]
        )
    for found, expected in zip(*results, strict=True):
        same(found.to_dense(), expected.to_dense(), tolerance)


@pytest.mark.parametrize(
    ("mix", "error", "words"),
    [
        (lambda gpu, cpu: gpu + cpu, RuntimeError, "at least two devices, cuda:0 and cpu"),
        (lambda gpu, cpu: gpu @ cpu, RuntimeError, "mat2 is on cpu"),
        (lambda gpu, cpu: torch.cat([gpu, cpu]), RuntimeError, "same device"),
        (lambda gpu, cpu: cpu[gpu.long()], RuntimeError, "indices should be either on cpu"),
        (lambda gpu, cpu: cpu.sum().add_(gpu.sum()), RuntimeError, "same device"),
        (lambda gpu, cpu: functional.embedding(cpu.long(), gpu), RuntimeError, "index is on cpu"),
        (lambda gpu, cpu: functional.conv1d(gpu, cpu[:, :, None]), RuntimeError, "same"),
        (lambda gpu, cpu: gpu + gpu.to("cuda:1"), RuntimeError, "cuda:0 and cuda:1"),
        (lambda gpu, cpu: gpu.numpy(), TypeError, "Use Tensor.cpu"),
        (lambda gpu, cpu: gpu.pin_memory(), RuntimeError, "only dense CPU tensors"),
        (lambda gpu, cpu: gpu.long() @ gpu.long(), RuntimeError, "not implemented for 'Long'"),
        (
            lambda gpu, cpu: gpu.normal_(generator=torch.Generator()),
            RuntimeError,
            "Expected a 'cuda' device type",
        ),
        (lambda gpu, cpu: gpu.long().mv(gpu[0].long()), RuntimeError, "not implemented for 'Long'"),
        (lambda gpu, cpu: functional.max_pool2d(gpu[None].long(), 2), RuntimeError, "for 'Long'"),
        (lambda gpu, cpu: functional.conv1d(gpu.long(), gpu[None].long()), RuntimeError, "for 'Long'"),
        (lambda gpu, cpu: gpu.half().histc(), RuntimeError, "not implemented for 'Half'"),
        (lambda gpu, cpu: gpu.histogram(2), NotImplementedError, "from the 'CUDA' backend"),
        (lambda gpu, cpu: cpu.to("cuda:2"), RuntimeError, "invalid device ordinal"),
        (lambda gpu, cpu: gpu[:1].expand(2, 2).add_(1), RuntimeError, "more than one element"),
    ],
)
def test_errors(mix, error, words):
    with pytest.raises(error, match=words):
        mix(torch.ones(2, 2, device="cuda"), torch.ones(2, 2))


def test_what_may_stay_on_the_cpu():
    x = torch.arange(4.0, device="cuda")
    assert (x * torch.tensor(2.0)).tolist() == [0, 2, 4, 6] and x[torch.tensor([3])].item() == 3
    x[[0, 1]] = torch.tensor(5.0)
    x[2:] = torch.tensor([6, 7])
    assert x.tolist() == [5, 5, 6, 7] and repr(x[:1]) == "tensor([5.], device='cuda:0')"


def test_copies_convert_broadcast_and_rearrange():
    source = torch.arange(12.0).view(3, 4)
    target = torch.zeros(4, 6, device="cuda", dtype=torch.int16)
    target[:, ::2].copy_(source.T)
    target[:, 1::2].copy_(torch.tensor([9.0]))
    assert target[1].tolist() == [1, 9, 5, 9, 9, 9] and source.T.cuda().stride() == (1, 4)
    assert torch.equal(torch.empty(4, 3).T.copy_(source.cuda()[:1]), source[:1].expand(3, 4))
    assert torch.tensor([1j], device="cuda").conj().cpu().item() == -1j


def test_storages_are_resized_shared_and_saved():
    x = torch.arange(4, device="cuda")
    view = x[2:]
    x.resize_(1000)[4:] = 0
    torch.add(view, 1, out=(out := torch.empty(0, device="cuda", dtype=torch.long)))
    assert out.tolist() == [3, 4] and view.untyped_storage().nbytes() == 8000
    torch.save([x, view], saved := io.BytesIO())
    whole, part = torch.load(io.BytesIO(saved.getvalue()), map_location="cuda:1")
    assert part.device.index == 1 and part.data_ptr() == whole.data_ptr() + 16 and part.tolist() == [2, 3]
    assert pickle.loads(pickle.dumps(view)).is_cuda and copy.deepcopy(view).data_ptr() != view.data_ptr()
    x.untyped_storage().resize_(0)
    assert x.untyped_storage().nbytes() == 0


def test_the_old_tensor_types():
    x = torch.cuda.FloatTensor([1, 2])
    assert isinstance(x, torch.cuda.FloatTensor) and not isinstance(
        x, torch.cuda.HalfTensor | torch.FloatTensor
    )
    assert x.type() == "torch.cuda.FloatTensor" and torch.ones(1).type(torch.cuda.LongTensor).is_cuda


def test_autocast_has_the_gpus_rules():
    x = torch.ones(4, 4, device="cuda")
    with torch.autocast("cuda"):
        kinds = [
            each.dtype
            for each in (x @ x, x.half().exp(), functional.layer_norm(x.half(), [4]), x.cpu() @ x.cpu())
        ]
        with pytest.raises(RuntimeError, match="unsafe to autocast"):
            functional.binary_cross_entropy(x, x)
    assert kinds == [torch.float16, torch.float32, torch.float32, torch.float32]


def test_a_scaler_skips_a_step_that_overflows():
    weight, scaler = (
        torch.ones(1, device="cuda", requires_grad=True),
        torch.amp.GradScaler(init_scale=2.0**16),
    )
    optimizer = torch.optim.AdamW([weight], 0.5, weight_decay=0, fused=True)
    for expected in (1, 0.5):  # The largest float16 is 65504.
        optimizer.zero_grad()
        scaler.scale(weight.half().float().sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        assert weight.item() == pytest.approx(expected)


def test_random_numbers_are_a_gpus():
    """These are what PyTorch's manual and forums show for a seed of 0."""
    torch.manual_seed(0)
    state = torch.get_rng_state()
    assert torch.rand(3, device="cuda").tolist() == pytest.approx([0.3990, 0.5167, 0.0249], abs=1e-4)
    assert (
        torch.cuda.default_generators[0].get_offset() == 4
        and torch.cuda.default_generators[1].get_offset() == 0
    )
    torch.cuda.manual_seed(0)
    assert torch.randn(4, device="cuda").tolist() == pytest.approx(
        [-0.9247, -0.4253, -2.6438, 0.1452], abs=1e-4
    )
    saved = torch.cuda.get_rng_state()
    first = [functional.dropout(torch.ones(1000, device="cuda"), 0.25), torch.randperm(50, device="cuda")]
    torch.cuda.set_rng_state(saved)
    second = [functional.dropout(torch.ones(1000, device="cuda"), 0.25), torch.randperm(50, device="cuda")]
    assert all(map(torch.equal, first, second)) and torch.equal(state, torch.get_rng_state())
    assert first[0].unique().tolist() == pytest.approx([0, 4 / 3]) and 700 < first[0].count_nonzero() < 800
    assert torch.randint(-2, 2, (200,), device="cuda").unique().tolist() == [-2, -1, 0, 1]


def test_memory_is_counted_as_by_the_caching_allocator():
    with torch.cuda.device(1), torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        used, reserved, (free, total) = (
            torch.cuda.memory_allocated(),
            torch.cuda.memory_reserved(),
            torch.cuda.mem_get_info(),
        )
        tensors = [
            torch.empty(size, dtype=torch.uint8, device="cuda") for size in (1, 4000, 2 * MIB, 31 * MIB)
        ]
        # The last leaves only 1 MiB of its segment, which is too little to split off.
        assert torch.cuda.memory_allocated() - used == 512 + 4096 + 2 * MIB + 32 * MIB
        assert (
            torch.cuda.memory_reserved() - reserved
            == (2 + 20 + 32) * MIB
            == free - torch.cuda.mem_get_info()[0]
        )
        address = tensors[1].data_ptr()
        tensors.clear()
        assert torch.cuda.memory_allocated() == used and torch.cuda.max_memory_allocated() > 34 * MIB
        assert (
            torch.empty(1000, device="cuda").data_ptr() == address
            and "Allocated memory" in torch.cuda.memory_summary()
        )
        torch.cuda.empty_cache()
        assert torch.cuda.memory_reserved() == reserved
        with pytest.raises(torch.OutOfMemoryError, match="out of memory"):
            torch.empty(total + 1, dtype=torch.uint8, device="cuda")


def test_streams_events_and_pinned_memory():
    side, main = torch.cuda.Stream(priority=-1), torch.cuda.current_stream()
    assert main == torch.cuda.default_stream() != side and (main.cuda_stream, side.priority) == (0, -1)
    source, back = torch.arange(8.0).pin_memory(), torch.empty(8, pin_memory=True)
    with torch.cuda.stream(side):
        assert torch.cuda.current_stream() == side
        x = source.to("cuda", non_blocking=True) * 2
        ready = side.record_event()
    main.wait_event(ready)
    x.record_stream(main)
    back.copy_(x + 1, non_blocking=True)
    (done := torch.cuda.Event()).record()
    done.synchronize()
    assert done.query() and main.query() and back.tolist() == list(range(1, 17, 2))
    assert back[2:].is_pinned() and not torch.ones(1).is_pinned()
    with pytest.raises((RuntimeError, ValueError), match="enable_timing"):
        ready.elapsed_time(done)
    seen = []
    with torch.cuda.stream(side):
        (thread := threading.Thread(target=lambda: seen.append(torch.cuda.current_stream()))).start()
        thread.join()
    assert seen == [main]


def test_the_backward_pass_runs_in_the_forward_passs_stream():
    x, side, seen = torch.ones(4, device="cuda", requires_grad=True), torch.cuda.Stream(), []
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        (y := x * 3).register_hook(lambda _: seen.append(torch.cuda.current_stream()))
        loss = y.sum()
    torch.cuda.current_stream().wait_stream(side)
    loss.backward()
    assert seen == [side] and x.grad.tolist() == [3] * 4


def test_a_graph_runs_only_when_it_is_replayed():
    x, graph = torch.ones(4, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y, noise = (x.cumsum(0) * 2).softmax(0).argmax() + x, torch.rand(4, device="cuda")
        x += 1
    assert x.tolist() == [1] * 4
    graph.replay()
    first = noise.clone()
    x.neg_()
    graph.replay()
    assert (x.tolist(), y.tolist()) == ([-1] * 4, [-2] * 4) and not torch.equal(first, noise)


def test_a_graph_of_a_training_step():
    torch.manual_seed(0)
    model, data = nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 1)), torch.randn(3, 16, 8)
    graphed = torch.cuda.make_graphed_callables(copy.deepcopy(model).cuda(), (data[0].cuda(),))
    for own, batches in ((model, data), (graphed, data.cuda())):
        optimizer = torch.optim.SGD(own.parameters(), 0.1)
        for batch in batches:
            optimizer.zero_grad()
            own(batch).square().mean().backward()
            optimizer.step()
    same(graphed[0].weight, model[0].weight)


def test_two_devices():
    x = torch.arange(4.0, device="cuda:1", requires_grad=True)
    (x.to(0) * 2).to(1).sum().backward()
    assert x.grad.device.index == 1 and x.grad.tolist() == [2] * 4 and torch.cuda.current_device() == 0
    with torch.cuda.device(1):
        assert torch.ones(1).cuda().device == torch.cuda.Stream().device == x.device
    assert torch.cuda.device_count() == torch.accelerator.device_count() == 2
    assert torch.cuda.get_device_properties(0).uuid != torch.cuda.get_device_properties(1).uuid
    model, data = nn.Linear(4, 2), torch.randn(6, 4)
    spread = nn.DataParallel(copy.deepcopy(model).cuda())
    spread(data.cuda()).sum().backward()
    model(data).sum().backward()
    same(spread.module.weight.grad, model.weight.grad)


def _use_the_gpu(errors):
    try:
        torch.ones(1, device="cuda")
    except RuntimeError as error:
        errors.put(str(error))


def test_a_forked_child_may_load_data_but_not_use_the_gpu():
    torch.cuda.init()
    loader = torch.utils.data.DataLoader(torch.arange(4.0), 2, num_workers=1, pin_memory=True)
    assert [(each.is_pinned(), each.cuda().tolist()) for each in loader] == [(True, [0, 1]), (True, [2, 3])]
    context = multiprocessing.get_context("fork")
    (child := context.Process(target=_use_the_gpu, args=(errors := context.SimpleQueue(),))).start()
    child.join()
    assert "Cannot re-initialize CUDA in forked subprocess" in errors.get()


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: nn.LSTM(4, 6, 2, bidirectional=True), (3, 2, 4)),
        (lambda: nn.GRU(4, 6), (3, 2, 4)),
        (lambda: nn.RMSNorm(4), (3, 2, 4)),
        (
            lambda: nn.Sequential(nn.Conv2d(2, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.MaxPool2d(3, 2, 1)),
            (2, 2, 12, 12),
        ),
        (lambda: nn.TransformerEncoderLayer(16, 2, 32, 0.0, batch_first=True), (2, 9, 16)),
    ],
)
def test_layers_that_take_another_way_on_a_gpu(make, shape):
    torch.manual_seed(0)
    on_both(make(), torch.randn(shape), tolerance=1e-3)


def test_sparse_and_nested_tensors():
    on_both(nn.Embedding(8, 4, sparse=True), torch.tensor([1, 5, 1]))
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 8, batch_first=True), 1).eval()
    data, padding = torch.randn(2, 3, 8), torch.tensor([[False, False, True], [False] * 3])
    with torch.no_grad():
        expected = encoder(data, src_key_padding_mask=padding)
        same(encoder.cuda()(data.cuda(), src_key_padding_mask=padding.cuda()), expected)


def test_attention_is_fused_and_its_dropout_is_the_same_backward():
    query, key = torch.zeros(2, 1, 1, 40, 40, device="cuda").unbind()
    value = torch.eye(40, device="cuda")[None, None].requires_grad_()
    weights = functional.scaled_dot_product_attention(query, key, value, dropout_p=0.5)
    weights.sum().backward()
    assert "EfficientAttention" in weights.grad_fn.name() and weights.unique().tolist() == pytest.approx(
        [0, 2 / 40]
    )
    same(value.grad[0, 0, :, 0], weights[0, 0].sum(0).cpu())
    halves = (each.half() for each in (query, key, value))
    assert "FlashAttention" in functional.scaled_dot_product_attention(*halves).grad_fn.name()
    with (
        nn.attention.sdpa_kernel(nn.attention.SDPBackend.FLASH_ATTENTION),
        pytest.raises(RuntimeError, match="No available"),
    ):
        functional.scaled_dot_product_attention(query, key, value)


@pytest.mark.parametrize(
    ("action", "waits"),
    [
        (lambda x, mask, index: x[0].item(), True),
        (lambda x, mask, index: x.nonzero(), True),
        (lambda x, mask, index: x[mask], True),
        (lambda x, mask, index: x[mask.new_ones(2, device="cpu")], False),
        (lambda x, mask, index: x[index], False),
        (lambda x, mask, index: x[index.new_zeros(2, device="cpu")], True),
        (lambda x, mask, index: x.__setitem__(mask, 1.0), False),
        (lambda x, mask, index: x.__setitem__(mask, x.sum()), True),
        (lambda x, mask, index: x.__setitem__(index, x.sum()), False),
    ],
)
def test_a_wait_can_be_made_an_error(action, waits):
    x = torch.ones(2, device="cuda")
    mask, index = x.bool(), torch.arange(2, device="cuda")
    torch.cuda.set_sync_debug_mode("error")
    try:
        with pytest.raises(RuntimeError, match="synchronizing") if waits else contextlib.nullcontext():
            action(x, mask, index)
    finally:
        torch.cuda.set_sync_debug_mode(0)


@pytest.fixture
def deterministic():
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


def test_deterministic_mode_fills_new_memory(deterministic):
    assert torch.empty(2, device="cuda").isnan().all()
    assert torch.empty_strided([2], [1], device="cuda", dtype=torch.int8).tolist() == [127, 127]
    assert torch.zeros(1, device="cuda", dtype=torch.uint8).resize_(3).tolist() == [0, 255, 255]


@pytest.mark.parametrize(
    "action",
    [
        lambda x: functional.adaptive_avg_pool2d(x, 2).sum().backward(),
        lambda x: functional.avg_pool3d(x, 1).sum().backward(),
        lambda x: functional.nll_loss(x, torch.zeros_like(x[0], dtype=torch.long)),
        lambda x: x.detach().histc(),
        lambda x: x.median(0),
        lambda x: x.view(-1).long().bincount(x.detach().view(-1)),
    ],
)
def test_deterministic_mode_refuses_what_a_gpu_sums_with_atomics(deterministic, action):
    x = torch.ones(1, 1, 3, 3, device="cuda", requires_grad=True)
    with pytest.raises(RuntimeError, match="does not have a deterministic implementation"):
        action(x)
    torch.use_deterministic_algorithms(True, warn_only=True)
    with pytest.warns(UserWarning, match="does not have a deterministic implementation"):
        action(x)


def test_deterministic_mode_allows_the_rest(deterministic):
    x = torch.tensor([0, 1, 1], device="cuda")
    assert x.bincount().tolist() == x.histc(2, 0, 1).tolist() == [1, 2] and x.median() == 1
    on_both(
        nn.Sequential(nn.Conv2d(1, 2, 2), nn.MaxPool2d(2), nn.AdaptiveAvgPool2d(1)), torch.rand(1, 1, 5, 5)
    )


def test_floats_that_do_not_fit_an_integer_saturate():
    """As the manual has it for v_cvt_i32_f32."""
    x = torch.tensor([torch.nan, torch.inf, 3e9, -3e9, -2.7], device="cuda")
    assert x.int().tolist() == [0, 2**31 - 1, 2**31 - 1, -(2**31), -2]
    assert x[2:].long().tolist() == [3 * 10**9, -3 * 10**9, -2]


def test_division_by_a_number_multiplies_by_its_reciprocal():
    x = torch.arange(100.0)
    expected = x * torch.tensor(1 / 3)
    assert not torch.equal(expected, x / 3)
    assert (x.cuda() / 3).tolist() == x.cuda().div_(3).tolist() == expected.tolist()
    assert torch.equal((x.cuda() / torch.tensor(3.0, device="cuda")).cpu(), x / 3)
    assert (x.cuda()[1] / 0).isinf() and x.cuda().div(3, rounding_mode="floor")[8] == 2


def test_an_operator_whose_shape_depends_on_values_waits_for_its_stream():
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        torch.cuda._sleep(10_000)
        x = torch.ones(4, device="cuda")
        assert x.nonzero().shape == (4, 1)
    assert x.sum().item() == 4


def test_pytorchs_profiler_runs():
    with torch.profiler.profile() as profile:
        torch.ones(4, device="cuda").sum().item()
    assert "aten::sum" in {each.key for each in profile.key_averages()}


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_nothing_reaches_for_nvidias_libraries():
    def fusable(x):
        return (x * x + 1).relu() * 2

    x, scripted = torch.full((4,), 3.0, device="cuda"), torch.jit.script(fusable)
    assert [scripted(x)[0].item() for _ in range(4)] == [20] * 4  # It fuses from the third call on.
    assert torch.ldexp(x, x.int())[0] == 24
    assert torch.backends.cudnn.version() is None and not torch.distributed.is_nccl_available()
    with pytest.raises(NotImplementedError, match="MemPool"):
        torch.cuda.MemPool()


def test_a_transform_of_bfloat16_stays_in_float32():
    result = torch._fft_r2c(torch.ones(4, dtype=torch.bfloat16, device="cuda"), [0], 0, True)
    assert (result.dtype, result.tolist()) == (torch.complex64, [4, 0, 0])
