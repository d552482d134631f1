import pytest

from wavetank.npu import NPU, OperandError, offload

torch = pytest.importorskip("torch", reason="needs the torch extra")
nn = torch.nn


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def error(found, expected):
    return float(((found - expected).norm() / expected.norm()).detach())


@pytest.mark.parametrize(("bits", "bound"), [(8, 0.02), (4, 0.2)])
def test_linear_layers_move_to_the_npu(bits, bound):
    shared = nn.Linear(40, 40, bias=False)
    model, x, npu = nn.Sequential(nn.Linear(30, 40), nn.ReLU(), shared, shared), torch.randn(2, 5, 30), NPU()
    expected, keys = model(x), list(model.state_dict())
    assert offload(model, bits, npu=npu, calibration=x) is model
    assert 0 < error(model(x), expected) < bound
    assert [(layer.name, layer.calls) for layer in npu.profile().layers] == [("0", 1), ("2", 2)]
    assert list(model.state_dict()) == keys
    with pytest.raises(OperandError, match="no gradient"):
        model(x.requires_grad_()).sum().backward()


def test_a_bare_layer_keeps_its_dtype():
    layer, x = nn.Linear(8, 3, dtype=torch.bfloat16), torch.randn(8, dtype=torch.bfloat16)
    y = offload(layer)(x)
    assert y.dtype == torch.bfloat16 and error(y, layer(x)) < 0.03


def test_a_fused_transformer_layer_still_uses_the_npu():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 4, 64, batch_first=True), 1).eval()
    x, padding, npu = torch.randn(2, 6, 32), torch.arange(6) >= torch.tensor([[6], [4]]), NPU()
    with torch.no_grad():
        expected = model(x, src_key_padding_mask=padding)
        assert error(offload(model, npu=npu)(x, src_key_padding_mask=padding), expected) < 0.02
    assert [layer.name for layer in npu.profile().layers] == ["layers.0.linear1", "layers.0.linear2"]


def test_skipping_and_errors():
    model = nn.Sequential(nn.Linear(4, 4), nn.Sequential(nn.Linear(4, 4)))
    with pytest.raises(OperandError, match="no module"):
        offload(model, skip=["head"])
    model[1][0].weight.data[0, 0] = torch.nan
    with pytest.raises(OperandError, match="finite"):
        offload(model)
    assert type(model[0]) is nn.Linear
    offload(model, skip=["1"])
    assert [type(model[0]).__name__, type(model[1][0]).__name__] == ["NpuLinear", "Linear"]
    with pytest.raises(OperandError, match="no linear layer"):
        offload(nn.ReLU())
