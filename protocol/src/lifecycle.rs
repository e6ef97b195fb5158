//! The order in which one View hears of its tool call.
//!
//! The bridge reports what happened with the `handle_*` methods, and sends whatever
//! [`Lifecycle::poll_send`] gives until that is `None`. It keeps the payloads itself.

/// The state machine of one View.
#[derive(Debug, Default)]
pub struct Lifecycle {
    phase: Phase,
    partial: Partial,
    has_input: bool,
    ending: Option<Ending>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Phase {
    #[default]
    Loading,
    Initializing,
    Ready(Told),
    Closing,
}

/// How much of the call a ready View has been sent.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Told {
    Nothing,
    Input,
    Everything,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Partial {
    #[default]
    None,
    Unsent,
    Sent,
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    /// With a result, which may be an error result.
    Result,
    /// Without one.
    Cancelled,
}

/// A notification that is due.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Due {
    /// The newest partial input.
    PartialInput,
    /// The whole input.
    Input,
    /// The result or the cancellation.
    End(Ending),
}

impl Lifecycle {
    /// The View asked to initialize. A second request means that it reloaded, so it is told everything again.
    pub fn handle_initialize(&mut self) {
        if self.phase != Phase::Closing {
            self.phase = Phase::Initializing;
        }
        if self.partial == Partial::Sent {
            self.partial = Partial::Unsent;
        }
    }

    /// The View confirmed the handshake. Returns whether that made it ready.
    pub fn handle_initialized(&mut self) -> bool {
        let completes = self.phase == Phase::Initializing;
        if completes {
            self.phase = Phase::Ready(Told::Nothing);
        }
        completes
    }

    /// The model streamed more of the arguments.
    pub fn handle_partial_input(&mut self) {
        self.partial = Partial::Unsent;
    }

    /// The call was allowed, and its arguments are known.
    pub fn handle_input(&mut self) {
        self.has_input = true;
    }

    /// The call ended. Only the first ending counts.
    pub fn handle_end(&mut self, ending: Ending) {
        self.ending.get_or_insert(ending);
    }

    /// The View is about to be removed. Returns whether it must be asked to tear down first.
    pub fn handle_close(&mut self) -> bool {
        matches!(std::mem::replace(&mut self.phase, Phase::Closing), Phase::Ready(_))
    }

    /// Whether the host may send requests and notifications of its own.
    pub fn is_ready(&self) -> bool {
        matches!(self.phase, Phase::Ready(_))
    }

    /// Whether the call has ended.
    pub fn has_ended(&self) -> bool {
        self.ending.is_some()
    }

    /// The next notification to send.
    pub fn poll_send(&mut self) -> Option<Due> {
        let Phase::Ready(told) = &mut self.phase else { return None };
        let (due, now_told) = match (*told, self.ending) {
            (Told::Nothing, _) if self.has_input => (Due::Input, Told::Input),
            (Told::Nothing, Some(Ending::Cancelled)) => {
                (Due::End(Ending::Cancelled), Told::Everything)
            }
            (Told::Nothing, None) if self.partial == Partial::Unsent => {
                self.partial = Partial::Sent;
                (Due::PartialInput, Told::Nothing)
            }
            (Told::Input, Some(ending)) => (Due::End(ending), Told::Everything),
            _ => return None,
        };
        *told = now_told;
        Some(due)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[derive(Clone, Copy, Debug, PartialEq)]
    enum Event {
        Initialize,
        Initialized,
        Partial,
        Input,
        End(Ending),
        Close,
    }
    use Event::*;

    fn step(view: &mut Lifecycle, event: Event) -> Vec<Due> {
        match event {
            Initialize => view.handle_initialize(),
            Initialized => drop(view.handle_initialized()),
            Partial => view.handle_partial_input(),
            Input => view.handle_input(),
            End(ending) => view.handle_end(ending),
            Close => drop(view.handle_close()),
        }
        std::iter::from_fn(|| view.poll_send()).collect()
    }

    fn check(events: &[Event], expected: &[Due]) {
        let mut view = Lifecycle::default();
        assert_eq!(
            events.iter().flat_map(|&event| step(&mut view, event)).collect::<Vec<_>>(),
            expected
        );
    }

    const RESULT: Due = Due::End(Ending::Result);

    #[test]
    fn a_result_waits_for_the_handshake_and_the_input() {
        check(&[End(Ending::Result), Partial, Initialize, Initialized], &[]);
        check(&[End(Ending::Result), Initialize, Initialized, Input], &[Due::Input, RESULT]);
    }

    #[test]
    fn partial_input_stops_at_the_whole_input() {
        check(
            &[Partial, Partial, Initialize, Initialized, Input, Partial],
            &[Due::PartialInput, Due::Input],
        );
    }

    #[test]
    fn a_refused_call_is_cancelled_without_its_input() {
        check(
            &[Initialize, Initialized, End(Ending::Cancelled), Input],
            &[Due::End(Ending::Cancelled)],
        );
    }

    #[test]
    fn a_view_that_reloads_is_told_again() {
        let events = [
            Input,
            End(Ending::Result),
            Initialize,
            Initialized,
            Initialized,
            Initialize,
            Initialized,
        ];
        check(&events, &[Due::Input, RESULT, Due::Input, RESULT]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_order_of_events_keeps_the_specifications_order(events in prop::collection::vec(
            prop::sample::select(vec![
                Initialize, Initialized, Initialize, Initialized, Partial, Partial, Input,
                End(Ending::Result), End(Ending::Cancelled), Close,
            ]),
            0..24,
        )) {
            let mut view = Lifecycle::default();
            let mut heard = Vec::new();
            for (index, &event) in events.iter().enumerate() {
                if event == Initialize {
                    heard.clear();
                }
                let past = &events[..=index];
                let handshake = past.iter().rposition(|&event| event == Initialize);
                let open = handshake.is_some_and(|at| past[at..].contains(&Initialized)) && !past.contains(&Close);
                let due = step(&mut view, event);
                prop_assert!(open || due.is_empty());
                heard.extend(due);
                let whole: Vec<_> = heard.iter().copied().skip_while(|&due| due == Due::PartialInput).collect();
                prop_assert!(matches!(
                    whole[..],
                    [] | [Due::Input] | [Due::Input, Due::End(_)] | [Due::End(Ending::Cancelled)]
                ));
                if open && past.contains(&Input) && view.has_ended() {
                    prop_assert!(matches!(whole.last(), Some(Due::End(_))));
                }
            }
        }
    }
}
