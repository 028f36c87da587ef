//! The RESP front of Mortise.
