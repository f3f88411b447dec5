//! A throwaway control plane on loopback, and a controller on it.
