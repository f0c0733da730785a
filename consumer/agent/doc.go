// Package agent is what runs inside a consuming container: an HTTP handler that
// speaks resource-consumer's interface, and one worker process for each request.
//
//	func main() {
//		if agent.IsWorker() {
//			agent.Work()
//			return
//		}
//		a, err := agent.New(agent.Options{})
//		…
//		go a.Start(ctx)
//		http.ListenAndServe(":8080", a)
//	}
//
// The totals cover the agent and its workers, so they are what the container uses.
// They are exact on Linux; elsewhere the processes' own memory comes on top.
package agent
