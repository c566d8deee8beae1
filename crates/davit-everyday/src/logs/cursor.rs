//! Where the reading of a container's log has come to, so that it can go on there after a break.

use jiff::Timestamp;

/// The kubelet can start only at a whole second, so the lines that come again are told by their times.
#[derive(Default)]
pub(super) struct Cursor {
    last: Option<Timestamp>,
    /// Standard output and standard error are stamped apart, so a line may be older than the one before it.
    newest: Option<Timestamp>,
    /// How many lines in a row have had the time `last`. CRI-O gives one time to all lines of a write.
    repeats: usize,
    /// How many of those this reading has yet to pass.
    to_pass: usize,
}

impl Cursor {
    /// Begins another reading, and gives the time from which it has to start.
    pub(super) fn resume(&mut self) -> Option<Timestamp> {
        self.to_pass = self.repeats;
        self.last
    }

    pub(super) fn is_new(&mut self, time: Timestamp) -> bool {
        let time = Some(time);
        if self.to_pass > 0 && time <= self.newest {
            self.to_pass -= usize::from(time == self.last);
            return false;
        }
        self.repeats = if time == self.last { self.repeats + 1 } else { 1 };
        (self.last, self.newest, self.to_pass) = (time, self.newest.max(time), 0);
        true
    }

    /// Takes all lines up to this time as read.
    pub(super) fn skip_to(&mut self, time: Timestamp) {
        *self = Cursor { last: Some(time), newest: Some(time), repeats: usize::MAX, to_pass: 0 };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_break_at_any_line_loses_and_doubles_none() {
        let times = [1, 2, 2, 2, 5, 4, 6, 6, 9].map(|nanoseconds| Timestamp::constant(7, nanoseconds));
        for cut in 0..=times.len() {
            let (mut cursor, mut shown) = (Cursor::default(), Vec::new());
            for reading in [&times[..cut], &times[..cut / 2], &times] {
                cursor.resume();
                shown.extend((0..reading.len()).filter(|line| cursor.is_new(reading[*line])));
            }
            assert_eq!(shown, Vec::from_iter(0..times.len()), "{cut}");
        }
    }
}
