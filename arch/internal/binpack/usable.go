package binpack

import "math"

// UsableRooms gives each kind's free room, less what no mix of the pods could use for lack of
// something else. A node with eight cores and slots for three pods of one core counts as three cores.
func (p *Problem) UsableRooms() []Size {
	mostPer := make([][Dimensions]Size, len(p.Markets))
	for market := range p.Markets {
		mostPer[market] = p.mostNeededPer(market)
	}
	rooms := make([]Size, len(p.Kinds))
	for k := range p.Kinds {
		free := p.FreeRoom(k)
		rooms[k] = free
		for limit, most := range mostPer[p.MarketOf(k)] {
			for d := range most {
				if !math.IsInf(most[d], 1) {
					rooms[k][d] = min(rooms[k][d], free[limit]*most[d])
				}
			}
		}
	}
	return rooms
}

// mostNeededPer has, for each resource, the most of all others that a pod needs for one unit of it.
// That is infinite if a pod needs the other and none of it.
func (p *Problem) mostNeededPer(market int) (most [Dimensions]Size) {
	for class := range p.Classes {
		need := p.Classes[class].need(p.Markets[market])
		for limit := range most {
			for d := range need {
				if need[d] > 0 {
					most[limit][d] = max(most[limit][d], need[d]/need[limit])
				}
			}
		}
	}
	return most
}
