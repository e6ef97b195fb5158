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
    /// The proxy will answer the first handshake, and then send this much.
    Prepared(Told),
    /// Once the handshake is complete, the proxy sends this much.
    Initializing(Told),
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
    /// Hands the first handshake to the proxy. Gives what the proxy must send once that is complete,
    /// or nothing if the View has begun a handshake already.
    pub fn prepare(&mut self) -> Option<Vec<Due>> {
        if !matches!(self.phase, Phase::Loading | Phase::Prepared(_)) {
            return None;
        }
        let mut told = Told::Nothing;
        let dues = std::iter::from_fn(|| told.advance(self.has_input, self.ending)).collect();
        self.phase = Phase::Prepared(told);
        Some(dues)
    }

    /// The View asked to initialize. Returns whether the proxy has answered.
    ///
    /// A second request means that the View reloaded, so it is told everything again.
    pub fn handle_initialize(&mut self) -> bool {
        if self.partial == Partial::Sent {
            self.partial = Partial::Unsent;
        }
        let is_answered = matches!(self.phase, Phase::Prepared(_));
        self.phase = match self.phase {
            Phase::Closing => Phase::Closing,
            Phase::Prepared(told) => Phase::Initializing(told),
            _ => Phase::Initializing(Told::Nothing),
        };
        is_answered
    }

    /// The View confirmed the handshake. Returns whether that made it ready.
    pub fn handle_initialized(&mut self) -> bool {
        let Phase::Initializing(told) = self.phase else { return false };
        self.phase = Phase::Ready(told);
        true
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
        if let Some(due) = told.advance(self.has_input, self.ending) {
            return Some(due);
        }
        let is_streaming = *told == Told::Nothing && self.ending.is_none();
        (is_streaming && self.partial == Partial::Unsent).then(|| {
            self.partial = Partial::Sent;
            Due::PartialInput
        })
    }
}

impl Told {
    /// Takes the next whole part of the call, if there is one.
    fn advance(&mut self, has_input: bool, ending: Option<Ending>) -> Option<Due> {
        let (due, told) = match (*self, ending) {
            (Self::Nothing, _) if has_input => (Due::Input, Self::Input),
            (Self::Nothing, Some(ending @ Ending::Cancelled)) | (Self::Input, Some(ending)) => {
                (Due::End(ending), Self::Everything)
            }
            _ => return None,
        };
        *self = told;
        Some(due)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[derive(Clone, Copy, Debug, PartialEq)]
    enum Event {
        Prepare,
        Initialize,
        Initialized,
        Partial,
        Input,
        End(Ending),
        Close,
    }
    use Event::*;

    /// A bridge and its proxy.
    #[derive(Default)]
    struct Pair {
        bridge: Lifecycle,
        script: Vec<Due>,
    }

    impl Pair {
        /// Gives what the View hears, from either.
        fn step(&mut self, event: Event) -> Vec<Due> {
            let Self { bridge, script } = self;
            let mut heard = Vec::new();
            match event {
                Prepare => drop(bridge.prepare().map(|dues| *script = dues)),
                Initialize if bridge.handle_initialize() => {}
                Initialize => script.clear(),
                Initialized if bridge.handle_initialized() => heard.append(script),
                Initialized => {}
                Partial => bridge.handle_partial_input(),
                Input => bridge.handle_input(),
                End(ending) => bridge.handle_end(ending),
                Close => drop(bridge.handle_close()),
            }
            heard.extend(std::iter::from_fn(|| bridge.poll_send()));
            heard
        }
    }

    fn check(events: &[Event], expected: &[Due]) {
        let mut pair = Pair::default();
        assert_eq!(Vec::from_iter(events.iter().flat_map(|&event| pair.step(event))), expected);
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
    fn the_bridge_sends_only_what_the_proxy_was_not_given() {
        let mut view = Lifecycle::default();
        view.handle_input();
        assert_eq!(view.prepare(), Some(vec![Due::Input]));
        view.handle_end(Ending::Result);
        assert!(view.handle_initialize() && view.handle_initialized());
        assert_eq!([view.poll_send(), view.poll_send()], [Some(RESULT), None]);
        assert_eq!(view.prepare(), None);
        assert!(!view.handle_initialize());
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
                Initialize, Initialized, Initialize, Initialized, Partial, Partial, Input, Prepare,
                End(Ending::Result), End(Ending::Cancelled), Close,
            ]),
            0..24,
        )) {
            let mut pair = Pair::default();
            let mut heard = Vec::new();
            for (index, &event) in events.iter().enumerate() {
                if event == Initialize {
                    heard.clear();
                }
                let past = &events[..=index];
                let handshake = past.iter().rposition(|&event| event == Initialize);
                let open = handshake.is_some_and(|at| past[at..].contains(&Initialized)) && !past.contains(&Close);
                let due = pair.step(event);
                prop_assert!(open || due.is_empty());
                heard.extend(due);
                let whole: Vec<_> = heard.iter().copied().skip_while(|&due| due == Due::PartialInput).collect();
                prop_assert!(matches!(
                    whole[..],
                    [] | [Due::Input] | [Due::Input, Due::End(_)] | [Due::End(Ending::Cancelled)]
                ));
                if open && past.contains(&Input) && pair.bridge.has_ended() {
                    prop_assert!(matches!(whole.last(), Some(Due::End(_))));
                }
            }
        }
    }
}
