//! Many inputs in one call.
