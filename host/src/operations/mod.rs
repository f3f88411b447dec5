//! What keeps a running controller elected, observable and steerable.
