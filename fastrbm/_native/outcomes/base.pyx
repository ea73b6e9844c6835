"""What a type of outcome provides. A new type is one module beside this one."""

from libc.string cimport memset


cdef class Outcome(Owner):
    """p(y | z) for the logits z = theta h + beta. A target is `n_targets` floats."""

    cdef int bind(self, Network net) except -1:
        self.net, self.n_outputs, self.n_targets = net, net.n_outputs, net.n_outputs
        return 0

    cdef void refresh(self) noexcept nogil:
        """Called when the parameters have changed."""

    cdef double expand(self, const float* logits, const float* target, Expansion out) noexcept nogil:
        """Returns log p(y | z), and writes its derivatives."""
        return 0

    cdef void first_guess(self, const float* target, float* logits) noexcept nogil:
        """May move the logits from which mean field starts."""

    cdef void curvature_slope(self, Expansion at, const float* spread, const float* mixed,
                              float* out) noexcept nogil:
        """d/dz of the second-order term 1/2 sum_k s_k theta_k^T B''(z) theta_k.

        With s = mu (1 - mu) and m = outer^T theta: spread_c = sum_k s_k theta_kc^2
        and mixed_c = sum_k s_k m_k theta_kc.
        """
        memset(out, 0, self.n_outputs * sizeof(float))

    cdef void variance_slope(self, Expansion at, const float* spread, float* out) noexcept nogil:
        """d/d(log variance) of E[log p(y | z)], where z has variance `spread` (or NULL)."""
        memset(out, 0, self.n_outputs * sizeof(float))

    cdef void tilt(self, const float* target, float strength, float* field) noexcept nogil:
        """Adds to a hidden field the part of log p(y | h) that `sweep` leaves out."""

    cdef void sweep(self, Sweep* sweep) noexcept nogil:
        """Sequential Gibbs sweeps over the hidden units."""
