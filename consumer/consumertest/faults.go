package consumertest

// These methods only pass on to the embedded injector, whose own would not appear in the documentation.

// Fail makes later calls return err; nil ends that.
func (c *Cluster) Fail(err error) { c.Injector.Fail(err) }

// Stall makes later calls wait until their context ends or resume is called.
func (c *Cluster) Stall() (resume func()) { return c.Injector.Stall() }

// Calls counts the calls so far.
func (c *Cluster) Calls() int { return c.Injector.Calls() }
