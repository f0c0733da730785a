// Package simulator shows what extenders decide. A [Simulator] schedules pods in
// memory, and calls extenders as kube-scheduler would:
//
//	config := &schedulerv1.KubeSchedulerConfiguration{Extenders: []schedulerv1.Extender{{URLPrefix: "http://mine", FilterVerb: "filter"}}}
//	sim, err := simulator.New(config, simulator.Options{})
//	sim.Handle("http://mine", handler)
//	err = sim.AddNodes(nodes...)
//	err = sim.AddPods(pod)
//	results, err := sim.Schedule(ctx)
//	fmt.Println(results[0].Node, results[0].Reason)
//
// A [Recorder] stands between a real kube-scheduler and its extenders. Both write
// kube-scheduler-simulator's extender annotations, and both have a web [Page].
package simulator
