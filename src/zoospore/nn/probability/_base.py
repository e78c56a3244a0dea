"""The base class of distributions."""

from collections.abc import Mapping
from typing import Any

from zoospore._cell.cell import Cell
from zoospore._core import checks, random
from zoospore._core.dtypes import Type
from zoospore._eager.tensor.tensor import Tensor

_METHODS = (
    "prob", "log_prob", "cdf", "log_cdf", "survival_function", "log_survival", "mean", "mode", "sd", "var",
    "entropy", "kl_loss", "cross_entropy", "sample", "get_dist_args", "get_dist_type",
)  # fmt: skip


class Distribution(Cell):
    """A subclass defines `_prob`, `_mean`, `_sample` and so on; what follows from them is derived.

    Extra arguments of a method replace the distribution's parameters for that call.
    """

    batch_shape: tuple[int, ...] | None = None

    def __init__(self, seed: int | None, dtype: Type, name: str, param: Mapping[str, Any]) -> None:
        super().__init__()
        self.seed = 0 if seed is None else random.check_seed(name, seed)
        self.dtype, self.name = dtype, name
        self.parameters = {key: value for key, value in param.items() if key != "self" and key[0] != "_"}

    @property
    def broadcast_shape(self) -> tuple[int, ...] | None:
        """The shape to which the parameters broadcast."""
        return self.batch_shape

    @property
    def is_scalar_batch(self) -> bool:
        """Whether this is one distribution, not a batch of them."""
        return self.batch_shape == ()

    def construct(self, name: str, *args: Any, **kwargs: Any) -> Any:
        """Calls the method of that name."""
        return getattr(self, checks.one_of(self.name, "name", name, _METHODS))(*args, **kwargs)

    def _own(self, method: str) -> Any:
        if not hasattr(self, method):
            raise NotImplementedError(f"For '{self.name}', '{method}' is not defined.")
        return getattr(self, method)

    def prob(self, value: Tensor, *args: Any, **kwargs: Any) -> Any:
        """The density or mass at `value`."""
        if hasattr(self, "_prob"):
            return self._prob(value, *args, **kwargs)
        return self._own("_log_prob")(value, *args, **kwargs).exp()

    def log_prob(self, value: Tensor, *args: Any, **kwargs: Any) -> Any:
        """The logarithm of `prob`."""
        if hasattr(self, "_log_prob"):
            return self._log_prob(value, *args, **kwargs)
        return self.prob(value, *args, **kwargs).log()

    def cdf(self, value: Tensor, *args: Any, **kwargs: Any) -> Any:
        """The probability of at most `value`."""
        if hasattr(self, "_log_cdf") and not hasattr(self, "_cdf"):
            return self._log_cdf(value, *args, **kwargs).exp()
        if not hasattr(self, "_cdf") and (
            hasattr(self, "_survival_function") or hasattr(self, "_log_survival")
        ):
            return 1 - self.survival_function(value, *args, **kwargs)
        return self._own("_cdf")(value, *args, **kwargs)

    def log_cdf(self, value: Tensor, *args: Any, **kwargs: Any) -> Any:
        """The logarithm of `cdf`."""
        if hasattr(self, "_log_cdf"):
            return self._log_cdf(value, *args, **kwargs)
        return self.cdf(value, *args, **kwargs).log()

    def survival_function(self, value: Tensor, *args: Any, **kwargs: Any) -> Any:
        """The probability of more than `value`."""
        if hasattr(self, "_survival_function"):
            return self._survival_function(value, *args, **kwargs)
        if hasattr(self, "_log_survival"):
            return self._log_survival(value, *args, **kwargs).exp()
        return 1 - self.cdf(value, *args, **kwargs)

    def log_survival(self, value: Tensor, *args: Any, **kwargs: Any) -> Any:
        """The logarithm of `survival_function`."""
        if hasattr(self, "_log_survival"):
            return self._log_survival(value, *args, **kwargs)
        return self.survival_function(value, *args, **kwargs).log()

    def mean(self, *args: Any, **kwargs: Any) -> Any:
        """The expected value."""
        return self._own("_mean")(*args, **kwargs)

    def mode(self, *args: Any, **kwargs: Any) -> Any:
        """The most likely value."""
        return self._own("_mode")(*args, **kwargs)

    def sd(self, *args: Any, **kwargs: Any) -> Any:
        """The standard deviation."""
        if hasattr(self, "_sd"):
            return self._sd(*args, **kwargs)
        return self._own("_var")(*args, **kwargs).sqrt()

    def var(self, *args: Any, **kwargs: Any) -> Any:
        """The variance."""
        if hasattr(self, "_var"):
            return self._var(*args, **kwargs)
        return self.sd(*args, **kwargs).square()

    def entropy(self, *args: Any, **kwargs: Any) -> Any:
        """The entropy, in nats."""
        return self._own("_entropy")(*args, **kwargs)

    def kl_loss(self, dist: str, *args: Any, **kwargs: Any) -> Any:
        """The KL divergence from the distribution of kind `dist`, whose parameters come first."""
        return self._own("_kl_loss")(dist, *args, **kwargs)

    def cross_entropy(self, dist: str, *args: Any, **kwargs: Any) -> Any:
        """`entropy` plus `kl_loss`."""
        if hasattr(self, "_cross_entropy"):
            return self._cross_entropy(dist, *args, **kwargs)
        return self.entropy() + self.kl_loss(dist, *args, **kwargs)

    def sample(self, *args: Any, **kwargs: Any) -> Any:
        """Random values, of the given `shape` followed by the batch shape."""
        return self._own("_sample")(*args, **kwargs)

    def get_dist_args(self, *args: Any, **kwargs: Any) -> Any:
        """The parameters."""
        return self._own("_get_dist_args")(*args, **kwargs)

    def get_dist_type(self) -> Any:
        """The name of the kind of distribution, as `kl_loss` takes it."""
        return self._own("_get_dist_type")()
