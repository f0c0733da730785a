package expandertest

// These methods only pass on to the embedded injector, whose own would not appear in the documentation.

// Fail makes later calls return err; nil ends that.
func (e *Expander) Fail(err error) { e.Injector.Fail(err) }

// Stall makes later calls wait until their context ends or resume is called.
func (e *Expander) Stall() (resume func()) { return e.Injector.Stall() }

// Calls counts the calls so far.
func (e *Expander) Calls() int { return e.Injector.Calls() }

// Fail makes later calls return err; nil ends that.
func (p *Prices) Fail(err error) { p.Injector.Fail(err) }

// Stall makes later calls wait until their context ends or resume is called.
func (p *Prices) Stall() (resume func()) { return p.Injector.Stall() }

// Calls counts the calls so far.
func (p *Prices) Calls() int { return p.Injector.Calls() }
