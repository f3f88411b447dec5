//! Tests of: controller.
