"""PAI's two optimisers, from stock ops. The arithmetic and the slots' names follow DeepRec, its open descendant."""

from __future__ import annotations

from tensorflow.python.training.optimizer import Optimizer

from ..tables.versions import v1 as tf

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Rows(object):
    """The rows of a variable and its slots that a gradient touches: all of them, if `indices` is None."""

    def __init__(self, indices: Any, use_locking: bool) -> None:
        self.indices = indices
        self._use_locking = use_locking

    def read(self, variable: Any) -> Any:
        return tf.identity(variable) if self.indices is None else tf.gather(variable, self.indices)

    def write(self, variable: Any, values: Any) -> Any:
        if self.indices is None:
            return tf.assign(variable, values, use_locking=self._use_locking)
        return tf.scatter_update(variable, self.indices, values, use_locking=self._use_locking)

    def subtract(self, variable: Any, values: Any) -> Any:
        if self.indices is None:
            return tf.assign_sub(variable, values, use_locking=self._use_locking)
        return tf.scatter_sub(variable, self.indices, values, use_locking=self._use_locking)


class _RowOptimizer(Optimizer):  # type: ignore[misc]
    """Optimizer has summed the gradients of a repeated row before any of these is called."""

    def _step(self, gradient: Any, variable: Any, rows: _Rows) -> Any:
        raise NotImplementedError

    def _apply_dense(self, grad: Any, var: Any) -> Any:
        return self._step(grad, var, _Rows(None, self._use_locking))

    def _apply_sparse(self, grad: Any, var: Any) -> Any:
        return self._step(grad.values, var, _Rows(grad.indices, self._use_locking))

    def _resource_apply_dense(self, grad: Any, handle: Any) -> Any:
        return self._step(grad, handle, _Rows(None, self._use_locking))

    def _resource_apply_sparse(self, grad: Any, handle: Any, indices: Any) -> Any:
        return self._step(grad, handle, _Rows(indices, self._use_locking))


def _numbers(dtype: Any, *values: Any) -> list[Any]:
    given = (value() if callable(value) else value for value in values)
    return [tf.constant(each, dtype) if isinstance(each, (int, float)) else tf.cast(each, dtype) for each in given]


class AdamAsyncOptimizer(_RowOptimizer):
    """Adam with beta powers for each variable, whose sparse step moves only the rows that it has gradients for."""

    def __init__(
        self,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        apply_sparse_rmsprop: bool = False,
        name: str = "AdamAsync",
    ) -> None:
        super(AdamAsyncOptimizer, self).__init__(use_locking, name)
        self._lr, self._beta1, self._beta2, self._epsilon = learning_rate, beta1, beta2, epsilon
        self._apply_sparse_rmsprop = apply_sparse_rmsprop

    def _create_slots(self, var_list: Any) -> None:
        for variable in var_list:
            self._zeros_slot(variable, "m", self._name)
            self._zeros_slot(variable, "v", self._name)
            for name, beta in (("beta1_power", self._beta1), ("beta2_power", self._beta2)):
                power = self._get_or_make_slot(variable, _numbers(variable.dtype.base_dtype, beta)[0], name, self._name)
                power._save_slice_info = None  # TF 1 would save it as a slice of a partitioned variable's shape

    def _step(self, gradient: Any, variable: Any, rows: _Rows) -> Any:
        rate, beta1, beta2, epsilon = _numbers(gradient.dtype, self._lr, self._beta1, self._beta2, self._epsilon)
        m, v, power1, power2 = (self.get_slot(variable, name) for name in ("m", "v", "beta1_power", "beta2_power"))
        new_v = beta2 * rows.read(v) + (1 - beta2) * tf.square(gradient)
        if self._apply_sparse_rmsprop and rows.indices is not None:
            new_m = beta1 * rows.read(m) + rate * gradient * tf.rsqrt(new_v + epsilon)
            return tf.group(rows.write(m, new_m), rows.write(v, new_v), rows.subtract(variable, new_m))
        new_m = beta1 * rows.read(m) + (1 - beta1) * gradient
        step = rate * tf.sqrt(1 - power2) / (1 - power1) * new_m / (tf.sqrt(new_v) + epsilon)
        updates = [rows.write(m, new_m), rows.write(v, new_v), rows.subtract(variable, step)]
        with tf.control_dependencies([step]):
            steps = tf.cast(tf.size(gradient) > 0, gradient.dtype)  # one that touches no row does not count
            for power, beta in ((power1, beta1), (power2, beta2)):
                updates.append(tf.assign(power, power * beta**steps, use_locking=self._use_locking))
        return tf.group(*updates)


class AdagradDecayOptimizer(_RowOptimizer):
    """Adagrad whose accumulator shrinks every so many global steps, though never below its initial value.

    A row that has missed several of those moments makes up for one each time that it is touched.
    """

    def __init__(
        self,
        learning_rate: Any,
        global_step: Any,
        initial_accumulator_value: float = 0.1,
        accumulator_decay_step: int = 100000,
        accumulator_decay_rate: float = 0.9,
        use_locking: bool = False,
        name: str = "AdagradDecay",
    ) -> None:
        if initial_accumulator_value <= 0 or accumulator_decay_step <= 0 or not 0 < accumulator_decay_rate < 1:
            raise ValueError(
                "initial_accumulator_value and accumulator_decay_step must be positive, "
                "and accumulator_decay_rate between 0 and 1"
            )
        super(AdagradDecayOptimizer, self).__init__(use_locking, name)
        self._learning_rate, self._global_step = learning_rate, global_step
        self._floor, self._period, self._decay = (
            initial_accumulator_value,
            accumulator_decay_step,
            accumulator_decay_rate,
        )

    def _create_slots(self, var_list: Any) -> None:
        for variable in var_list:
            for name, value, dtype in (
                ("accumulator", self._floor, variable.dtype.base_dtype),
                ("accumulator_decay_power", 0, self._global_step.dtype.base_dtype),
            ):
                initializer = tf.constant_initializer(value)
                self._get_or_make_slot_with_initializer(variable, initializer, variable.shape, dtype, name, self._name)

    def _prepare(self) -> None:
        self._decays_due = (tf.identity(self._global_step) + 1) // int(self._period)

    def _step(self, gradient: Any, variable: Any, rows: _Rows) -> Any:
        rate, decay, floor = _numbers(gradient.dtype, self._learning_rate, self._decay, self._floor)
        accumulator, decays = (self.get_slot(variable, name) for name in ("accumulator", "accumulator_decay_power"))
        old, decays_done = rows.read(accumulator), rows.read(decays)
        is_due = self._decays_due > decays_done
        new = tf.where(is_due, tf.maximum(old * decay, floor), old) + tf.square(gradient)
        new_decays = decays_done + tf.cast(is_due, decays_done.dtype)
        step = rate * gradient * tf.rsqrt(new)
        return tf.group(rows.write(accumulator, new), rows.write(decays, new_decays), rows.subtract(variable, step))
