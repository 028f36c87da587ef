//! The directives about statistics.

#[derive(Clone)]
pub(crate) struct Settings {
    /// Negative for never.
    pub(crate) slow_micros: i64,
    pub(crate) slow_len: usize,
    pub(crate) slow_words: usize,
    pub(crate) slow_word_len: usize,
    /// Zero for never.
    pub(crate) spike_millis: u64,
    pub(crate) keeps_histograms: bool,
    pub(crate) percentiles: Vec<f64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            slow_micros: 10_000,
            slow_len: 128,
            slow_words: 32,
            slow_word_len: 128,
            spike_millis: 0,
            keeps_histograms: true,
            percentiles: vec![50.0, 99.0, 99.9],
        }
    }
}
