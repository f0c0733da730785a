// Package schedext is a framework for kube-scheduler extenders. Write a [Filter],
// [Prioritizer], [Preemptor] or [Binder], and [NewHandler] speaks the protocol:
//
//	noSpot := schedext.PredicateFunc(func(pod *v1.Pod, node *v1.Node) schedext.Verdict {
//		if node.Labels["capacity"] == "spot" {
//			return schedext.Verdict{Reason: "the node is spot capacity", Unresolvable: true}
//		}
//		return schedext.Verdict{}
//	})
//	handler, _ := schedext.NewHandler(schedext.Routes{
//		Filters: map[string]schedext.Filter{"filter": schedext.FilterOn(schedext.NamesAndLabels, noSpot)},
//	}, schedext.HandlerOptions{})
//	http.ListenAndServe("127.0.0.1:8888", handler)
//
// A [Client] is the other end: it calls any extender as kube-scheduler does.
package schedext

//go:generate go tool -modfile=../.ci/tools.mod mockgen -write_command_comment=false -typed -package schedextmock -destination schedextmock/mocks.go . Filter,Prioritizer,Preemptor,Binder,NodeLister,Detailer
