"""Small PyTorch models, written as users write them. Each packs in as many different operators as it can."""

import math
from dataclasses import dataclass

from tests.support.outside import require_module

torch = require_module("torch")
nn = torch.nn
functional = torch.nn.functional


@dataclass(frozen=True)
class TorchCase:
    make: type
    examples: tuple
    oldest_opset: int  # with the legacy exporter


CASES = {}


def case(*examples, oldest_opset=11):
    """An example is a tensor, or the shape of a random one."""

    def register(module):
        generator = torch.Generator().manual_seed(0)
        tensors = [torch.randn(each, generator=generator) if isinstance(each, tuple) else each for each in examples]
        CASES[module.__name__] = TorchCase(module, tuple(tensors), oldest_opset)
        return module

    return register


def trained_looking(name):
    """With no weight or statistic left at the 0 or 1 that would hide a mistake."""
    torch.manual_seed(1)
    model = CASES[name].make().eval()
    with torch.no_grad():
        for key, values in model.state_dict().items():
            if values.is_floating_point() and values.ndim == 1:
                values += torch.rand_like(values) * (0.5 if "var" in key else 0.2)
    return model


@case((1, 3, 17, 14), oldest_opset=8)
class Classic(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            *(nn.Conv2d(3, 8, 3, stride=2, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(3, 2, padding=1)),
            *(nn.Conv2d(8, 8, (1, 3), padding=(0, 2), dilation=2, groups=2), nn.PReLU(8), nn.Dropout(0.3)),
            *(nn.Conv2d(8, 16, 3, padding=1, groups=8), nn.ReLU6(), nn.AvgPool2d(2, padding=1)),
        )
        self.head = nn.Sequential(nn.Linear(144, 12), nn.BatchNorm1d(12), nn.LeakyReLU(0.1), nn.Linear(12, 5))

    def forward(self, x):
        x = self.features(x)
        return functional.log_softmax(self.head(x.view(x.size(0), -1)), dim=1)


@case((1, 3, 13, 11))
class Pools(nn.Module):
    def forward(self, x):
        return (
            functional.max_pool2d(x, 2, ceil_mode=True),
            functional.max_pool2d(x, 3, 2, padding=1, dilation=2),
            functional.avg_pool2d(x, 3, 2, padding=1, ceil_mode=True, count_include_pad=False),
            functional.avg_pool2d(x, (4, 3), 3, padding=1),
            functional.adaptive_avg_pool2d(x[..., :12, :10], (3, 5)),
            functional.adaptive_avg_pool2d(x, 1) + x.amax((2, 3), keepdim=True),
            functional.lp_pool2d(x.abs(), 2, 2),
            functional.max_pool1d(x.flatten(2), 5, 3, ceil_mode=True),
        )


@case((1, 4, 30))
class Temporal(nn.Module):
    def __init__(self):
        super().__init__()
        self.causal = nn.utils.parametrizations.weight_norm(nn.Conv1d(4, 6, 3, padding=4, dilation=2))
        self.same = nn.Conv1d(6, 6, 4, padding="same")
        self.circular = nn.Conv1d(6, 6, 3, padding=1, padding_mode="circular")
        self.reflected = nn.Conv1d(6, 6, 5, stride=2, padding=2, padding_mode="reflect")
        self.up = nn.ConvTranspose1d(6, 4, 4, stride=2, padding=1)

    def forward(self, x):
        y = torch.tanh(self.causal(x)[:, :, :-4])
        y = functional.glu(torch.cat([self.same(y), self.circular(y)], 1), dim=1)
        y = self.up(functional.elu(self.reflected(functional.pad(y, (1, 1), mode="replicate"))))
        return y[..., 1:-1] + x, functional.interpolate(x, scale_factor=1.5, mode="linear")


@case((1, 4, 8, 6))
class Activations(nn.Module):
    def forward(self, x):
        parts = [
            *(functional.hardswish(x), functional.hardsigmoid(x), functional.silu(x), functional.mish(x)),
            *(functional.gelu(x), functional.gelu(x, approximate="tanh"), functional.selu(x), functional.softplus(x)),
            *(functional.hardtanh(x), functional.softsign(x), functional.tanhshrink(x), functional.logsigmoid(x)),
            *(
                functional.softshrink(x),
                functional.hardshrink(x),
                x.clamp(min=0.1),
                x.erf(),
                x.sign(),
                x.sin() * x.cos(),
            ),
            *(x.softmax(1), x.softmax(2), x.abs().add(1).rsqrt(), x**3, 2**x, torch.where(x > 0.2, x, x * 0.1)),
            *((x > 0).float(), torch.maximum(x, -x.flip(1)), x.floor(), (x.abs() + 1).log(), 1 / (x * x + 1)),
        ]
        return torch.stack(parts, 1)


@case((1, 8, 6, 5))
class Normalizations(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(
            [nn.GroupNorm(2, 8), nn.InstanceNorm2d(8, affine=True), nn.LayerNorm([6, 5]), nn.LocalResponseNorm(3)]
        )

    def forward(self, x):
        standard = (x - x.mean((2, 3), keepdim=True)) / (x.std((2, 3), keepdim=True) + 1e-5)
        rms = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)
        return (*(layer(x) for layer in self.layers), functional.normalize(x, dim=1), standard, rms, x.logsumexp(1))


@case((1, 2, 12, 10))
class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Conv2d(2, 8, 3, stride=2, padding=1)
        self.ups = nn.ModuleList(
            [
                nn.ConvTranspose2d(8, 2, 2, stride=2),
                nn.ConvTranspose2d(8, 2, 3, stride=2, padding=1, output_padding=1),
                nn.ConvTranspose2d(8, 4, 4, stride=2, padding=1, groups=4, bias=False),
                nn.ConvTranspose2d(8, 2, 3, stride=2, padding=2, output_padding=1, dilation=2),
                nn.Upsample(scale_factor=2),
                nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True),
                nn.Upsample(size=(12, 10), mode="bicubic"),
                nn.PixelShuffle(2),
            ]
        )
        self.out = nn.Conv2d(46, 3, 1)

    def forward(self, x):
        low = self.down(x).relu()
        resized = functional.interpolate(low, size=x.shape[2:], mode="bilinear")
        y = self.out(torch.cat([x, *(up(low) for up in self.ups), resized], 1))
        return y.sigmoid(), y.argmax(1), functional.pixel_unshuffle(y, 2), functional.interpolate(y, size=(7, 13))


@case((1, 8, 6, 6))
class Shuffles(nn.Module):
    def forward(self, x):
        batch, channels, height, width = x.shape
        shuffled = x.view(batch, 2, channels // 2, height, width).transpose(1, 2).reshape(batch, -1, height, width)
        first, second = shuffled.chunk(2, dim=1)
        focus = torch.cat([x[..., ::2, ::2], x[..., 1::2, 1::2]], 1)
        windows = x.view(batch, channels, 2, 3, 3, 2).permute(0, 2, 4, 3, 5, 1).reshape(-1, 6, channels)
        written = x.clone()
        written[:, 2:4] = first[:, :2]
        written[..., 0] = 0
        rows = torch.stack([row * index for index, row in enumerate(second.unbind(2))], -1)
        picked = x[:, [5, 0, 1]].roll(1, 2).repeat(1, 2, 1, 1)
        return focus, windows, written, rows, picked, x.mean(2, keepdim=True).squeeze(2), x.cumsum(3), x.max(1)[0]


@case((1, 9, 5), oldest_opset=9)
class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(5, 6, num_layers=2, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(12, 7, batch_first=True)
        self.rnn = nn.RNN(7, 4, nonlinearity="relu", batch_first=True, bias=False)
        self.score = nn.Linear(7, 1)

    def forward(self, x):
        y, (hidden, _) = self.lstm(x)
        y, _ = self.gru(y)
        pooled = (self.score(y).softmax(1) * y).sum(1)
        return self.rnn(y)[0][:, -1], torch.cat([hidden[-2], hidden[-1]], 1), pooled


@case((3, 1, 5), (2, 1, 6), (2, 1, 6))
class Streaming(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(5, 6, num_layers=2)
        self.cell = nn.GRUCell(6, 6)

    def forward(self, x, hidden, memory):
        y, (hidden, memory) = self.lstm(x, (hidden, memory))
        return self.cell(y[-1], y[0]), hidden, memory


@case((1, 3, 8, 8), oldest_opset=14)
class VisionTransformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.patches = nn.Conv2d(3, 16, 4, stride=4)
        self.token = nn.Parameter(torch.randn(1, 1, 16))
        self.positions = nn.Parameter(torch.randn(1, 5, 16))
        self.encoder = nn.TransformerEncoderLayer(16, 4, 24, activation="gelu", batch_first=True, norm_first=True)
        self.head = nn.Linear(16, 3)

    def forward(self, x):
        x = self.patches(x).flatten(2).transpose(1, 2)
        x = torch.cat([self.token.expand(x.shape[0], -1, -1), x], 1) + self.positions
        return self.head(self.encoder(x)[:, 0])


@case(torch.tensor([[4, 19, 1, 7, 0, 0]]), oldest_opset=14)
class Text(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(20, 8)
        self.places = nn.Embedding(6, 8)
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)
        self.mix = nn.Linear(8, 24)

    def forward(self, ids):
        steps = ids.shape[1]
        is_word = ids != 0
        x = self.words(ids) + self.places(torch.arange(steps))
        x = x + self.attention(x, x, x, key_padding_mask=~is_word, need_weights=False)[0]
        queries, keys, values = self.mix(x).split(8, dim=2)
        logits = torch.einsum("bqd,bkd->bqk", queries, keys) / math.sqrt(8)
        logits = logits.masked_fill(torch.ones(steps, steps).tril() == 0, -math.inf)
        x = logits.softmax(-1) @ values
        x = functional.scaled_dot_product_attention(x[:, None], keys[:, None], x[:, None], is_causal=True)[:, 0]
        return (x * is_word.unsqueeze(-1)).sum(1) / is_word.sum(1, keepdim=True).clamp(min=1)
