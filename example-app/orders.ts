import { AguiError } from "agui-middleware";
import type { Order } from "./shared.js";

const SAMPLES: Order[] = [
  { id: "1001", item: "Desk lamp", total: 48, refunded: 0, parcel: "P-71" },
  { id: "1002", item: "Keyboard", total: 120, refunded: 0, parcel: "P-72" },
  { id: "1003", item: "Monitor arm", total: 85, refunded: 0, parcel: "P-73" },
];

/** Stands in for your database. Each user starts with their own copy of the samples. */
const ordersByUser = new Map<string, Order[]>();

export function ordersOf(userId: string): Order[] {
  const orders = ordersByUser.get(userId) ?? structuredClone(SAMPLES);
  ordersByUser.set(userId, orders);
  return orders;
}

/** Only an `AguiError`'s text reaches the model and the user. Anything else that a tool throws is masked. */
export function findOrder(userId: string, orderId: string): Order {
  const order = ordersOf(userId).find(({ id }) => id === orderId);
  if (!order) throw new AguiError("no_such_order", `There is no order ${orderId}.`);
  return order;
}

export function refundOrder(userId: string, orderId: string, amount: number): Order {
  const order = findOrder(userId, orderId);
  const left = order.total - order.refunded;
  if (amount > left) throw new AguiError("refund_too_large", `Order ${orderId} has $${left} left to refund.`);
  order.refunded += amount;
  return order;
}
