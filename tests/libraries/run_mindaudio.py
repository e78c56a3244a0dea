"""MindAudio's features and tiny models: run_mindaudio.py FOLDER {reference,eager,graph} JOB..."""

import sys
from types import SimpleNamespace

import mindaudio
import mindspore as ms
import numpy as np
from jobs import main
from mindaudio import models
from mindaudio.loss.AdditiveAngularMargin import AdditiveAngularMargin
from mindaudio.models.ecapatdnn import Classifier, EcapaTDNN
from mindaudio.utils import train_one_step
from mindspore import nn, ops


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def features():
    waves = 0.2 * normal(2, 2000)
    spectra = mindaudio.spectrogram(waves)
    return {
        "spectrogram": spectra,
        "melspectrogram": mindaudio.melspectrogram(waves, n_mels=20),
        "melscale": mindaudio.melscale(spectra, n_mels=20),
        "fbank": mindaudio.fbank(waves, deltas=True),
        "mfcc": mindaudio.mfcc(waves),
        "centroid": mindaudio.spectral_centroid(waves, 16000),
        "magphase": mindaudio.magphase(normal(4, 2), 1.0, iscomplex=False),
        "masked": mindaudio.frequencymasking(spectra, frequency_mask_param=0, mask_start=3),
        "resampled": mindaudio.resample(waves, 16000, 12000, res_type="minddata"),
        "normalised": mindaudio.sliding_window_cmn(spectra, 50, 10),
        "contrast": mindaudio.contrast(waves),
        "treble": mindaudio.treble_biquad(waves, 16000, 3.0),
        "riaa": mindaudio.riaa_biquad(waves),
    }


class Conformer(nn.Cell):
    """The loss is CTC on the encoder, plus label smoothing on the decoder."""

    def __init__(self):
        super().__init__()
        self.encoder = models.ConformerEncoder(16, 8, 2, 16, 1, 0.0, 0.0, cnn_module_kernel=3)
        self.decoder = models.TransformerDecoder(6, 8, 2, 16, 1, 0.0, 0.0)
        self.ctc, self.smoothing = mindaudio.CTC(6, 8), mindaudio.LabelSmoothingLoss(6, -1, 0.1)

    def construct(self, frames, labels):
        encoded, mask = self.encoder(frames, ops.ones((2, 1, 7)), ops.ones((2, 1, 7)))
        decoded = self.decoder(encoded, mask, labels, ops.ones((2, 3, 3)))[0]
        aligned = self.ctc(encoded, ms.Tensor([7, 7], ms.int32), labels, ms.Tensor([3, 2], ms.int32))
        return aligned + self.smoothing(decoded, labels, ops.ones((2, 1, 3)))


class Speakers(nn.Cell):
    def __init__(self):
        super().__init__()
        self.embed = EcapaTDNN(
            6, 4, channels=(8, 8, 8, 8, 24), attention_channels=4, res2net_scale=2, se_channels=4
        )
        self.classify, self.margin = Classifier(1, 0, 4, 3), AdditiveAngularMargin(0.2, 5.0)

    def construct(self, frames, speakers):
        return ops.cross_entropy(self.margin(self.classify(self.embed(frames)), speakers), speakers)


def conformer():
    return Conformer(), normal(2, 32, 16), np.int32([[1, 2, 3], [4, 2, 1]])


def deepspeech():
    audio = SimpleNamespace(sample_rate=800, window_size=0.02)
    network = mindaudio.NetWithCTCLoss(models.DeepSpeechModel(2, "abcd_", 8, 1, audio))
    places = np.int64([[0, 0], [0, 1], [1, 0]])
    return network, normal(2, 1, 9, 16), np.int32([16, 16]), places, np.int32([1, 2, 0])


def ecapa_tdnn():
    return Speakers(), normal(6, 12, 6), np.float32(np.eye(3)[[0, 1, 2] * 2])


def tasnet():
    network = nn.WithLossCell(models.TasNet(4, 500, 512, 1), nn.MSELoss())
    return network, normal(1, 3, 4), normal(1, 2, 3, 4)


def clipped_step(network, optimizer):
    """The same update as MindAudio's step, whose check for overflow MindSpore cannot run on a CPU."""

    def step(*inputs):
        loss, gradients = ms.value_and_grad(network, None, optimizer.parameters)(*inputs)
        optimizer(tuple(g / max(1.0, float(np.linalg.norm(g.asnumpy()))) for g in gradients))
        return [loss]

    return step


def trained(network, *inputs):
    """The losses of three steps from fixed weights, with MindAudio's own training step."""
    for weight in network.trainable_params():
        values = normal(*weight.shape) / np.sqrt(weight.size / weight.shape[0] + 3)
        weight.set_data(ms.Tensor(values, ms.float32))
    optimizer = nn.Momentum(network.trainable_params(), 0.01, 0.9)
    if sys.argv[2] == "reference":
        step = clipped_step(network.set_train(), optimizer)
    else:
        step = train_one_step.TrainOneStepWithLossScaleCell(network, optimizer, ms.Tensor(8.0)).set_train()
    return {"losses": [step(*map(ms.Tensor, inputs))[0].asnumpy() for _ in range(3)]}


MODELS = {model.__name__: model for model in (conformer, deepspeech, ecapa_tdnn, tasnet)}


def run(folder, job):
    return features() if job == "features" else trained(*MODELS[job]())


if __name__ == "__main__":
    main(run, run)
