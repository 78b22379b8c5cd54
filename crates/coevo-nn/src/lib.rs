//! Tensor back ends, layers, gradients and optimisers for coevo's networks.
