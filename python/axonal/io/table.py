"""The only classes that a model file can name. A name, once released, never changes."""

from typing import Any

from sklearn import pipeline, preprocessing

import axonal as ax
from axonal.base import distance, levenberg, scaling
from axonal.competitive import grid
from axonal.gan import domain, tails
from axonal.gan.state import State as GANState
from axonal.memory import binary, competition, graded, resonance, signs, weights
from axonal.memory import dense as dense_memory
from axonal.nn import activations, layers
from axonal.rbf import dense as rbf_dense
from axonal.rbf import embedding, hybrid, kernels, local, ridge, sites, values
from axonal.rbf import layer as rbf_layer
from axonal.recurrent import objective, wiring
from axonal.threshold import delta_rule, linear

ESTIMATORS: dict[str, Any] = {
    "Adaline": ax.Adaline,
    "BAM": ax.BAM,
    "ContinuousHopfield": ax.ContinuousHopfield,
    "ConvClassifier": ax.ConvClassifier,
    "CounterpropagationClassifier": ax.CounterpropagationClassifier,
    "CounterpropagationRegressor": ax.CounterpropagationRegressor,
    "DenseMemory": ax.DenseMemory,
    "Elman": ax.Elman,
    "GRNN": ax.GRNN,
    "Hopfield": ax.Hopfield,
    "Instar": ax.Instar,
    "KohonenLayer": ax.KohonenLayer,
    "LPSeparator": ax.LPSeparator,
    "LVQ": ax.LVQ,
    "LetterRecognizer": ax.LetterRecognizer,
    "MLPClassifier": ax.MLPClassifier,
    "MLPRegressor": ax.MLPRegressor,
    "MaxNet": ax.MaxNet,
    "NARX": ax.NARX,
    "NetworkClassifier": ax.NetworkClassifier,
    "NetworkRegressor": ax.NetworkRegressor,
    "NeuronGraph": ax.NeuronGraph,
    "Outstar": ax.Outstar,
    "PNN": ax.PNN,
    "Perceptron": ax.Perceptron,
    "RBFClassifier": ax.RBFClassifier,
    "RBFInterpolator": ax.RBFInterpolator,
    "RBFRegressor": ax.RBFRegressor,
    "RTRN": ax.RTRN,
    "RosenblattPerceptron": ax.RosenblattPerceptron,
    "SOM": ax.SOM,
    "TracedNetwork": ax.TracedNetwork,
    "WardClassifier": ax.WardClassifier,
    "WardRegressor": ax.WardRegressor,
    "gan.BEGAN": ax.gan.BEGAN,
    "gan.ConditionalGAN": ax.gan.ConditionalGAN,
    "gan.CycleGAN": ax.gan.CycleGAN,
    "gan.DCGAN": ax.gan.DCGAN,
    "gan.GAN": ax.gan.GAN,
    "gan.ImprovedDCGAN": ax.gan.ImprovedDCGAN,
    "gan.InfoGAN": ax.gan.InfoGAN,
    "gan.ProgressiveGAN": ax.gan.ProgressiveGAN,
    "gan.WGAN": ax.gan.WGAN,
    "gan.WGANGP": ax.gan.WGANGP,
    "image.BlockScan": ax.image.BlockScan,
    "image.ConvFeatures": ax.image.ConvFeatures,
    "image.RasterScan": ax.image.RasterScan,
    "image.RegionCapture": ax.image.RegionCapture,
}

# Classes of scikit-learn whose fitted state is public, and so lasts from release to release.
SCALERS: dict[str, Any] = {
    "sklearn.MaxAbsScaler": preprocessing.MaxAbsScaler,
    "sklearn.MinMaxScaler": preprocessing.MinMaxScaler,
    "sklearn.RobustScaler": preprocessing.RobustScaler,
    "sklearn.StandardScaler": preprocessing.StandardScaler,
}
BORROWED = SCALERS | {"sklearn.Pipeline": pipeline.Pipeline}

# The named tuples of fitted state.
RECORDS: dict[str, Any] = {
    "LMState": levenberg.LMState,
    "Metric": distance.Metric,
    "Scaling": scaling.Scaling,
    "Space": distance.Space,
    "Totals": distance.Totals,
    "competitive.Grid": grid.Grid,
    "gan.Domain": domain.Domain,
    "gan.State": GANState,
    "gan.Tails": tails.Tails,
    "memory.Attention": dense_memory.Attention,
    "memory.BinaryLayers": resonance.BinaryLayers,
    "memory.Coding": signs.Coding,
    "memory.Competition": competition.Competition,
    "memory.GradedLayer": graded.GradedLayer,
    "memory.GradedLayers": resonance.GradedLayers,
    "memory.Layer": binary.Layer,
    "memory.Links": resonance.Links,
    "memory.Network": binary.Network,
    "memory.Signs": signs.Signs,
    "memory.Synapses": binary.Synapses,
    "memory.Weights": weights.Weights,
    "nn.Layer": layers.Layer,
    "nn.Segment": activations.Segment,
    "nn.Span": layers.Span,
    "rbf.Basis": kernels.Basis,
    "rbf.Embedding": embedding.Embedding,
    "rbf.GlobalInterpolant": rbf_dense.GlobalInterpolant,
    "rbf.Hybrid": hybrid.Hybrid,
    "rbf.Layer": rbf_layer.Layer,
    "rbf.LocalInterpolant": local.LocalInterpolant,
    "rbf.Readout": ridge.Readout,
    "rbf.Sites": sites.Sites,
    "rbf.ValueKind": values.ValueKind,
    "recurrent.Prior": objective.Prior,
    "recurrent.Wiring": wiring.Wiring,
    "threshold.Plateau": delta_rule.Plateau,
    "threshold.Units": linear.Units,
}

NAMES = {cls: name for name, cls in (ESTIMATORS | BORROWED | RECORDS).items()}
