"""`fit` and `partial_fit`, for every estimator."""

import copy
import json
import operator
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.validation import _check_sample_weight
from tqdm.auto import tqdm

from fastrbm._choose_encoding import choose_encoding
from fastrbm._container import remove_partial_files
from fastrbm._core import Core
from fastrbm._divergence import FEWEST_TO_JUDGE, check_finite, check_useful
from fastrbm._epochs import Progress, hold_out
from fastrbm._losses import prediction_and_truth, squared_error, validation_loss
from fastrbm._model import Model
from fastrbm._model_file import read, write
from fastrbm._native.heads.base import Head
from fastrbm._native.inference import Quantity
from fastrbm._native.network import Network
from fastrbm._native.terms.base import Term
from fastrbm._output import describe_frame
from fastrbm._plain import to_plain
from fastrbm._starts import SAMPLE_ROWS, find_starts
from fastrbm._table import find_extremes, read_table, spread_rows
from fastrbm._targets import Classes
from fastrbm._training import Rows, Session, Settings, State, require_training_memory
from fastrbm._typing import Array, Data

Callback = Callable[[Any], bool | None]

# Validation sets the length of the fit; up to this size, it is then repeated on all rows.
REFIT_UP_TO = 20_000
FEWEST_TO_VALIDATE = 60


class Fitting(Core):
    _checked: list[Any] | None = None

    @abstractmethod
    def _settings(self, n_rows: int, all_labelled: bool, streaming: bool) -> Settings:
        """The parameters with every "auto" resolved; `streaming` is for `partial_fit`."""

    def _learn_target(self, y: Data, classes: Data = None) -> None:
        self._target = None

    def _row_weights(self, targets: Array | None, weights: Array | None) -> Array | None:
        return weights

    def _terms(self, model: Model, rows: Rows, state: State) -> tuple[list[Term], list[Term]]:
        """The estimator's own terms, before and after the generative one."""
        return [], []

    def _side_input(self) -> Rows | None:
        """Other data that the fit depends on, and a checkpoint must therefore match."""
        return None

    def _stops_early_by_default(self) -> bool:
        return False

    def _after_training(self, rows: Rows, validation: Rows | None) -> None:
        """Takes what else the fitted model needs from the data."""
        rows = rows.sample(max(SAMPLE_ROWS, 20 * self._network.n_outputs))
        if len(rows):
            classes = self._predicts and isinstance(self._target, Classes)
            hidden = self._model().infer(Quantity.HIDDEN, rows.X)
            starts = find_starts(hidden, rows.targets if self._predicts else None, classes)
            if starts and self._starts and classes:
                starts = starts.keeping_other_classes(self._starts)
            self._starts = starts or self._starts

    def fit(
        self,
        X: Data,
        y: Data = None,
        sample_weight: Data = None,
        *,
        X_val: Data = None,
        y_val: Data = None,
        callback: Callback | None = None,
        checkpoint: str | PathLike[str] | None = None,
    ) -> Self:
        """Train the model.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
            NaN marks a missing cell.
        y : array of shape (n_samples,) or (n_samples, n_targets)
            Ignored by `RBM` and `GraphRBM`.
        sample_weight : array of shape (n_samples,), optional
        X_val, y_val : optional
            Validation rows, used instead of a part of X.
        callback : callable, optional
            Called with the model after each epoch. Returning True ends the fit.
        checkpoint : path, optional
            A model file that is rewritten after each epoch. If it exists, the fit
            resumes from it, and ends exactly as it would have without the break.
        """
        with self._draft() as draft:
            fresh = not (self.warm_start and self.__sklearn_is_fitted__())
            rows = draft._read_rows(X, y, sample_weight, fresh)
            validation = draft._read_validation(X_val, y_val)
            settings = draft._settings(len(rows), rows.all_labelled, streaming=False)
            draft._begin(rows, settings, fresh)
            draft._state.restart()
            draft.history_ = list(draft.history_)
            progress = draft._plan(rows, settings, validation is not None)
            if checkpoint is not None:
                progress = draft._resume(Path(checkpoint), progress, rows, validation)
            draft._run(rows, validation, settings, progress, callback, checkpoint)
        return self

    def partial_fit(
        self, X: Data, y: Data = None, classes: Data = None, sample_weight: Data = None
    ) -> Self:
        """Make one pass over these rows, in batches.

        The first call fixes the unit types, the scaling and the classes; pass
        `classes` if it does not hold them all.
        """
        with self._draft() as draft:
            fresh = not self.__sklearn_is_fitted__()
            rows = draft._read_rows(X, y, sample_weight, fresh, classes)
            settings = draft._settings(len(rows), rows.all_labelled, streaming=True)
            draft._begin(rows, settings, fresh)
            session = draft._session(rows, settings, draft._network)
            # The end of a stream is unknown, so the rate falls as 1 / sqrt(step).
            rate = settings.learning_rate / np.sqrt(1 + settings.decay * draft._state.step / 500)
            record = session.run_epoch(np.arange(len(rows)), float(rate), float(rate))
            check_finite(session.model, settings)
            draft._network = session.model.network
            if len(rows) >= FEWEST_TO_JUDGE and not settings.automatic_rate:
                check_useful(session.model, settings, rows)
            # In a stream of small chunks, this would cost as much as the training.
            if len(rows) >= SAMPLE_ROWS or draft.n_iter_ % 16 == 0:
                draft._after_training(rows, None)
            draft._state.row_means = None
            draft._add_record(record)  # last, since the draft shares this model's history
        return self

    @contextmanager
    def _draft(self) -> Iterator[Self]:
        """Work happens on a copy, so that an error leaves this model as it was."""
        draft = copy.copy(self)
        # Checking the parameters costs as much as training on a small chunk.
        values = [getattr(self, name, None) for name in self._parameter_constraints]
        if not (self._checked and all(map(operator.is_, values, self._checked))):
            self._validate_params()
            draft._checked = values
        try:
            yield draft
        except KeyboardInterrupt:
            if draft._network is not self._network and draft.__sklearn_is_fitted__():
                self.__dict__ = draft.__dict__
            raise
        self.__dict__ = draft.__dict__

    def _read_rows(
        self, X: Data, y: Data, sample_weight: Data, fresh: bool, classes: Data = None
    ) -> Rows:
        table = read_table(X)
        self._check_columns(X, table, reset=fresh)
        if y is None and type(None) not in self._target_types:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        extremes = find_extremes(table)
        if fresh:
            self._network = None
            self._learn_target(y, classes)
            self._encoding = choose_encoding(table, extremes, self.visible, self._predicts)
            self._columns = describe_frame(table.frame)
        self._encoding.check_range(table, extremes)
        matrix, has_gaps = self._encoding.matrix(table), extremes.has_gaps
        if table.texts or matrix is not table.numbers:
            has_gaps = bool(np.isnan(matrix).any())

        targets = weights = None
        if self._target is not None:
            targets = self._target.encode(y)
            check_consistent_length(matrix, targets)
        if sample_weight is not None:
            weights = _check_sample_weight(
                sample_weight, matrix, dtype=float, ensure_non_negative=True
            )
        weights = self._row_weights(targets, weights)
        if weights is not None:
            if not weights.any():
                raise ValueError("The sample weights are all zero, so there is nothing to learn.")
            weights = weights / weights.max()
            weights = (weights / weights.mean()).astype(np.float32)
        return Rows(matrix, has_gaps, targets, weights)

    def _read_validation(self, X: Data, y: Data) -> Rows | None:
        if X is None and y is None:
            return None
        if X is None or (y is None and self._target is not None):
            raise ValueError("X_val and y_val must be given together.")
        rows = self._read_rows(X, y, None, fresh=False)
        return rows.take(np.flatnonzero(rows.labelled))

    def _begin(self, rows: Rows, settings: Settings, fresh: bool) -> None:
        n_outputs = self._target.n_outputs if self._predicts else 0
        require_training_memory(self._encoding.n_visible, n_outputs, settings)
        self._n_fill_steps = settings.n_fill_steps
        if not fresh:
            if self.n_components not in ("auto", self._network.n_hidden):
                raise ValueError(
                    f"n_components is {self.n_components}, but the fitted model has "
                    f"{self._network.n_hidden}. Use fit without warm_start to change it."
                )
            self._state, self._target = copy.deepcopy(self._state), copy.copy(self._target)
            return
        self._state = State(
            int(check_random_state(self.random_state).randint(2**63, dtype=np.int64))
        )
        self.history_: list[dict[str, float]] = []
        self.n_iter_ = 0
        self._starts = None
        self._network = self._initial_network(rows, settings, n_outputs)

    def _initial_network(self, rows: Rows, settings: Settings, n_outputs: int) -> Network:
        """Small random weights, and the biases of the best model without any."""
        encoding = self._encoding
        network = Network(encoding.n_visible, settings.n_components, n_outputs)
        sample = spread_rows(rows.X, int(np.clip(len(rows) // 20, 3000, 20_000)))
        mean = Model(Network(encoding.n_visible, 1, 0), encoding, Head, 0, 1).mean_units(sample)
        network["visible_mean"][:] = mean
        network["visible_bias"][:] = network["base_bias"][:] = encoding.base_bias(
            mean, sample.shape[0]
        )
        network.randomise(self._state.seed, settings.initial_scale)
        network["hidden_bias"][:] = -np.einsum(
            "v,vh->h", network["visible_mean"], network["weights"]
        )
        network["hidden_mean"][:] = 0.5
        return network

    def _plan(self, rows: Rows, settings: Settings, given_validation: bool) -> Progress:
        n_labelled = int(rows.labelled.sum())
        automatic = (
            self.early_stopping == "auto"
            and self.n_iter == "auto"
            and self._stops_early_by_default()
            and n_labelled >= FEWEST_TO_VALIDATE
        )
        held_out = np.zeros(0, np.int64)
        if not given_validation and (automatic or self.early_stopping is True):
            stratified = isinstance(self._target, Classes)
            held_out = hold_out(rows, self.validation_fraction, stratified, self._state)
        refit = automatic and not given_validation and n_labelled <= REFIT_UP_TO
        patience = self.n_iter_no_change
        return Progress(
            n_epochs=settings.n_epochs,
            validating=bool(len(held_out) or (given_validation and self.early_stopping)),
            patience=max(10, settings.n_epochs // 3) if patience == "auto" else int(patience),
            held_out=held_out,
            initial=self._network if refit else None,
        )

    def _resume(
        self, path: Path, progress: Progress, rows: Rows, validation: Rows | None
    ) -> Progress:
        parameters = self.get_params()
        for name in "verbose", "n_jobs", "warm_start":
            del parameters[name]
        if not isinstance(self.random_state, int):
            del parameters["random_state"]
        fingerprint = {
            "parameters": json.dumps(to_plain(parameters, [])),
            "rows": [part.checksum() for part in (rows, validation, self._side_input()) if part],
        }
        if not path.parent.is_dir():
            raise FileNotFoundError(f"The checkpoint's folder, {path.parent}, does not exist.")
        remove_partial_files(path)
        if not path.exists():
            progress.fingerprint = fingerprint
            return progress
        saved, resumed = read(path)
        if resumed is None:
            raise ValueError(f"{path} is a saved model and not a checkpoint. Give another path.")
        for part, value in fingerprint.items():
            if not isinstance(self, type(saved)) or resumed.fingerprint.get(part) != value:
                raise ValueError(
                    f"The checkpoint {path} comes from a fit with other {part}. Delete it, or "
                    "give another path."
                )
        self.__dict__ = vars(self) | vars(saved) | self.get_params()
        return resumed

    def _session(self, rows: Rows, settings: Settings, network: Network) -> Session:
        model = self._model(network.copy(packed=True))
        return Session(model, settings, self._state, rows, self._terms(model, rows, self._state))

    def _add_record(self, record: dict[str, float]) -> None:
        self.n_iter_ += 1
        self.history_.append({"epoch": self.n_iter_, **record})

    def _run(
        self,
        rows: Rows,
        validation: Rows | None,
        settings: Settings,
        progress: Progress,
        callback: Callback | None,
        checkpoint: str | PathLike[str] | None,
    ) -> None:
        while not progress.finished:
            if len(progress.held_out):
                validation = rows.take(progress.held_out)
            stopped = self._run_stage(rows, validation, settings, progress, callback, checkpoint)
            if progress.best is not None:
                self._network = progress.best
            check_useful(self._model(), settings, rows)
            self._after_training(rows, validation)
            self._state.restart()
            self._state.row_means = None
            if progress.initial is None or stopped:
                progress.finished, progress.best = True, None
            else:
                self._network, self._state.chains, validation = progress.initial, None, None
                progress.start_again(settings)
        if checkpoint is not None:
            write(checkpoint, self, progress)

    def _run_stage(
        self,
        rows: Rows,
        validation: Rows | None,
        settings: Settings,
        progress: Progress,
        callback: Callback | None,
        checkpoint: str | PathLike[str] | None,
    ) -> bool:
        """Returns whether the callback asked to stop."""
        session = self._session(rows, settings, self._network)
        model = session.model
        numbers = np.delete(np.arange(len(rows)), progress.held_out)
        watched = rows.sample(min(200, max(4, len(numbers) // 100)))
        bar = tqdm(total=progress.n_epochs, initial=progress.epoch, disable=not self.verbose)
        try:
            while not progress.stage_is_over:
                if settings.self_training:
                    session.guess_labels(progress.epoch / progress.n_epochs)
                record = session.run_epoch(numbers, *progress.rates(settings))
                check_finite(model, settings)
                progress.epoch += 1
                if "loss" not in record:
                    record["loss"] = squared_error(*prediction_and_truth(model, watched), None)
                if validation is not None:
                    record["validation_loss"] = validation_loss(model, validation)
                if progress.validating:
                    progress.note_loss(record["validation_loss"], model.network)
                self._add_record(record)
                if self.verbose:
                    bar.set_postfix(record, refresh=False)
                    bar.update()
                if callback is not None or checkpoint is not None:
                    self._network = model.network.copy(packed=True)
                if checkpoint is not None:
                    write(checkpoint, self, progress)
                if callback is not None and callback(self):
                    return True
            return False
        finally:
            bar.close()
            self._network = model.network
