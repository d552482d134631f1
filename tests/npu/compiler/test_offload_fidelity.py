"""An offloaded model against its twin on the host, after the same things were done to both."""

import copy
import functools
import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

from wavetank.npu import NPU, OperandError, offload

torch = pytest.importorskip("torch", reason="needs the torch extra")
prune = pytest.importorskip("torch.nn.utils.prune")
nn, parametrize, parametrizations = torch.nn, torch.nn.utils.parametrize, torch.nn.utils.parametrizations

pytestmark = pytest.mark.filterwarnings("ignore:.*(weight_norm|nested tensors|torch.jit)")
X = torch.randn(6, 16, generator=torch.Generator().manual_seed(9))


def make(seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(16, 16), nn.ReLU(), nn.Linear(16, 8))


def assert_close(found, expected):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert (found - expected).double().norm() <= 0.025 * expected.double().norm()


def layers_run(npu):
    return [layer.name for layer in npu.profile().layers]


class Doubled(nn.Module):
    def forward(self, weight):
        return 2 * weight


def step(model):
    for parameter in model.parameters():
        parameter.grad = torch.randn(parameter.shape)
    torch.optim.SGD(model.parameters(), lr=0.3).step()


def wrap_forward(model):
    inner = model[0].forward
    model[0].forward = functools.wraps(inner)(lambda x: inner(x) + 1)


def resize(model):
    model[0].weight, model[0].bias = nn.Parameter(torch.randn(5, 16)), None
    model[2].weight = nn.Parameter(torch.randn(8, 5))


CHANGES = {
    "forward hook": lambda m: m[0].register_forward_hook(lambda _, x, y: y + 3),
    "pre-hook": lambda m: m[2].register_forward_pre_hook(lambda _, x: -x[0]),
    "hook with keywords": lambda m: m[0].register_forward_pre_hook(
        lambda _, x, k: ((), {"input": 2 * x[0]}), with_kwargs=True
    ),
    "hook that edits the weight": lambda m: m[0].register_forward_pre_hook(
        lambda layer, _: [layer.weight.data.neg_(), None][1]
    ),
    "parametrisation": lambda m: parametrize.register_parametrization(m[0], "weight", Doubled()),
    "parametrised bias": lambda m: parametrize.register_parametrization(m[2], "bias", Doubled()),
    "pruning": lambda m: prune.l1_unstructured(m[0], "weight", 0.7),
    "load_state_dict": lambda m: m.load_state_dict(make(1).state_dict()),
    "assigned state": lambda m: m.load_state_dict(make(1).state_dict(), assign=True),
    "edit in place": lambda m: nn.init.normal_(m[0].weight),
    "edit through data": lambda m: m[0].weight.data.mul_(-1),
    "one element through NumPy": lambda m: m[2].weight.detach().numpy().put(37, 9.0),
    "new data": lambda m: setattr(m[0].weight, "data", torch.randn(16, 16).T),
    "new parameter": lambda m: setattr(m[0], "weight", nn.Parameter(torch.randn(16, 16))),
    "new bias": lambda m: m[2].bias.data.add_(1),
    "no bias": lambda m: setattr(m[2], "bias", None),
    "other sizes": resize,
    "far smaller activations": lambda m: [p.data.mul_(1e-3) for p in (*m[0].parameters(), m[2].bias)],
    "optimiser step": step,
    "wrapped forward": wrap_forward,
}


@pytest.mark.parametrize("calibration", [None, X], ids=["plain", "calibrated"])
@pytest.mark.parametrize("is_first", [True, False], ids=["before", "after"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_before_or_after_offload(change, is_first, calibration):
    host, model, npu = make(), make(), NPU()
    if not is_first:
        assert_close(offload(model, npu=npu, calibration=calibration)(X), host(X))
    for each in host, model:
        torch.manual_seed(2)
        CHANGES[change](each)
    if is_first:
        offload(model, npu=npu, calibration=calibration)
        if calibration is not None:
            host(calibration)
    npu.reset()
    for _ in range(2):
        assert_close(model(X), host(X))
    assert layers_run(npu) == (["2"] if is_first and change == "wrapped forward" else ["0", "2"])
    assert list(model.state_dict()) == list(host.state_dict())


def test_reloaded_weights_give_the_bits_of_a_fresh_offload():
    model = offload(make())
    model(X)
    model.load_state_dict(make(1).state_dict())
    assert torch.equal(model(X), offload(make(1))(X))


def test_unchanged_weights_are_quantised_once(monkeypatch):
    model = offload(make(), calibration=X)
    monkeypatch.setattr("wavetank.npu.compiler.quantise.passes", None)
    model.load_state_dict(make().state_dict())
    assert_close(model(X), make()(X))


NORMS = {
    "weight_norm": (nn.utils.weight_norm, nn.utils.remove_weight_norm),
    "spectral_norm": (nn.utils.spectral_norm, nn.utils.remove_spectral_norm),
    "parametrised weight_norm": (parametrizations.weight_norm, None),
    "parametrised spectral_norm": (parametrizations.spectral_norm, None),
    "orthogonal": (parametrizations.orthogonal, None),
}


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("loads_first", [False, True])
@pytest.mark.parametrize("norm", NORMS)
def test_a_derived_weight(norm, loads_first, training):
    apply, remove = NORMS[norm]
    trained, model, npu = make(1), make(), NPU()
    for each in trained, model:
        apply(each[0])
        each.train(training)
    steps = [lambda: model.load_state_dict(trained.state_dict()), lambda: offload(model, npu=npu)]
    for do in steps if loads_first else reversed(steps):
        do()
    assert_close(model(X), trained(X))
    # A spectral norm in training takes one step of its power iteration at each read of the weight.
    torch.testing.assert_close(model.state_dict(), trained.state_dict(), rtol=0, atol=0)
    for each in trained, model:
        remove(each[0]) if remove else parametrize.remove_parametrizations(each[0], "weight")
    npu.reset()
    assert_close(model(X), trained(X))
    assert layers_run(npu) == ["0", "2"]


def test_a_parametrised_copy_stays_on_the_host():
    host, npu = make(), NPU()
    parametrizations.weight_norm(host[0])
    model = offload(copy.deepcopy(host), npu=npu)
    expected = host(X)
    assert npu.cycles == 0
    assert_close(copy.deepcopy(model)(X), expected)


def test_a_layer_is_still_the_same_object():
    model = make()
    layer, handle = model[0], model[0].register_forward_hook(lambda _, x, y: y + 3)
    layer.note = "kept"
    offload(model)
    handle.remove()
    assert model[0] is layer and isinstance(layer, nn.Linear) and layer.note == "kept"
    assert_close(model(X), make()(X))


def test_tied_weights_and_functional_calls():
    host, model = (nn.Sequential(make()[0], make(1)[0]) for _ in range(2))
    offload(model)
    for each in host, model:
        each[1].weight = each[0].weight
        each[0].weight.data.mul_(2)
    other = {"0.weight": torch.eye(16)}
    assert_close(torch.func.functional_call(model, other, X), torch.func.functional_call(host, other, X))
    assert_close(model(X), host(X))


class Gated(nn.Linear):
    def forward(self, x):
        return super().forward(x).sigmoid()


class Scaled(nn.Linear):
    def __call__(self, x):
        return 3 * super().__call__(x)


def test_subclasses():
    torch.manual_seed(0)
    model, npu = nn.Sequential(Gated(16, 16), Scaled(16, 8)), NPU()
    expected = model(X)
    assert_close(offload(model, npu=npu)(X), expected)
    assert layers_run(npu) == ["1"]
    assert_close(pickle.loads(pickle.dumps(model))(X), expected)


def test_a_patched_class(monkeypatch):
    model, inner = offload(make()), nn.Linear.forward
    monkeypatch.setattr(nn.Linear, "forward", functools.wraps(inner)(lambda self, x: inner(self, x) + 1))
    assert_close(model(X), make()(X))
    with pytest.raises(OperandError, match="no linear layer"):
        offload(make())


def saved_and_loaded(model):
    torch.save(model, stream := io.BytesIO())
    return torch.load(io.BytesIO(stream.getvalue()), weights_only=False)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, saved_and_loaded])
def test_a_copy_has_weights_of_its_own(duplicate):
    npu = NPU()
    model = offload(make(), npu=npu)
    other = duplicate(model)
    assert torch.equal(other(X), offload(make())(X))
    assert bool(npu.cycles) == (duplicate is copy.deepcopy)
    other.load_state_dict(make(1).state_dict())
    assert_close(other(X), make(1)(X))
    assert_close(model(X), make()(X))


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16])
def test_types(dtype):
    host, model = make(), offload(make())
    if dtype != torch.float64:
        with torch.autocast("cpu", dtype):
            assert_close(model(X), host(X))
    assert_close(model.to(dtype)(X.to(dtype)), host.to(dtype)(X.to(dtype)))
    with pytest.raises(RuntimeError, match="dtype"):
        model(X)


def test_no_gradient_goes_missing_in_silence():
    host, model = make(), offload(make(), skip=["2"])
    with pytest.raises(OperandError, match="0 is on the NPU, so it has no gradient"):
        model(X).sum().backward()
    for each in host, model:
        each.zero_grad()
        each[0].requires_grad_(False)
        each(X).sum().backward()
    assert_close(model[2].weight.grad, host[2].weight.grad)


def test_modules_that_read_weights_directly():
    def encoder(seed):
        torch.manual_seed(seed)
        return nn.TransformerEncoder(nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), 1).eval()

    inputs = {"src": X.reshape(2, 3, 16), "src_key_padding_mask": torch.arange(3) >= torch.tensor([[3], [2]])}
    model = offload(encoder(0), npu=(npu := NPU()), calibration=inputs)
    model.load_state_dict(encoder(1).state_dict())
    with torch.no_grad():
        assert_close(model(**inputs), encoder(1)(**inputs))
    assert layers_run(npu) == ["layers.0.linear1", "layers.0.linear2"]


def test_a_jagged_input_keeps_its_rows():
    x = torch.nested.nested_tensor([X[:2], X[2:]], layout=torch.jagged)
    assert_close((x + offload(make()[0])(x)).values(), X + make()[0](X))


def test_a_lazy_layer():
    model = nn.Sequential(nn.LazyLinear(8))
    with pytest.raises(OperandError, match="run the model once"):
        offload(model)
    offload(model, npu=(npu := NPU()), calibration=X)
    assert_close(model(X), X @ model[0].weight.T + model[0].bias)
    assert layers_run(npu) == ["0"]


class Tagged(torch.Tensor):
    pass


@pytest.mark.parametrize(
    ("convert", "message"),
    [
        (lambda weight: weight.to(torch.complex64), "complex64"),
        (lambda weight: weight.to(torch.int32), "int32"),
        (lambda weight: weight.to("meta"), "meta device"),
        (lambda weight: weight.to_sparse(), "sparse"),
        (lambda weight: weight.as_subclass(Tagged), "a Tagged"),
    ],
)
def test_weights_that_the_npu_cannot_take(convert, message):
    early, late = make(), offload(make())
    for model in early, late:
        model[2].weight = nn.Parameter(convert(model[2].weight.detach()), requires_grad=False)
    for attempt in lambda: offload(early), lambda: late(X):
        with pytest.raises(OperandError, match=f"the weight of 2 is .*{message}"):
            attempt()
    assert type(early[0]) is nn.Linear


def test_weights_that_turn_bad_are_refused_at_every_call():
    model = offload(make())
    model[0].weight.data[0, 0] = torch.inf
    for _ in range(2):
        with pytest.raises(OperandError, match="finite"):
            model(X)


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning")
def test_a_traced_model_is_no_constant():
    traced = torch.jit.trace(offload(make()), X, check_trace=False)
    assert_close(traced(-X), make()(-X))


def test_a_compiled_model_still_uses_the_npu():
    model, npu = torch.compile(make(), backend="eager"), NPU()
    model(X)
    assert_close(offload(model, npu=npu)(X), make()(X))
    assert len(layers_run(npu)) == 2


def test_threads_that_share_a_model():
    model, inputs = offload(make()), [X * scale for scale in range(200)]
    with ThreadPoolExecutor(4) as pool:
        assert all(map(torch.equal, list(pool.map(model, inputs)), map(model, inputs)))
