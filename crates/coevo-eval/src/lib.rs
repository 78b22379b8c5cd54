//! Metrics, labels from structures, confidence intervals and splits for contact and site prediction.
