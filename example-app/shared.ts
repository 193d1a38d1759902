/** What `GET /api/me` answers. */
export interface Me {
  name: string;
  /** The label of the model in use. */
  model: string;
}

/** An entry of `GET /api/orders`. Amounts are in whole dollars. */
export interface Order {
  id: string;
  item: string;
  total: number;
  refunded: number;
  parcel: string;
}

export interface Task {
  text: string;
  done: boolean;
}

/** The state that the agent and the page both edit. */
export interface DeskState {
  tasks?: Task[];
}
