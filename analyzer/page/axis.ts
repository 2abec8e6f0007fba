// The timeline's horizontal axis: time or event number, zoomed or not. x is in CSS pixels from a lane's left edge.

import { bisectLeft, bisectRight } from "d3-array";
import { type Coordinate, eventText, timeText } from "./data/moment_text";
import type { Place } from "./data/types";

type AxisKind = keyof Place;

export class Axis {
  kind: AxisKind = "time";
  width = 1;
  from: Place = { position: 0, time: 0 };
  to: Place = { position: 1, time: 1 };
  private known: Record<AxisKind, number[]> = { position: [0, 1], time: [0, 1] };

  /** Between these ascending places, time and position are taken as proportional. */
  calibrate(places: Place[]): void {
    this.known = { position: places.map(({ position }) => position), time: places.map(({ time }) => time) };
  }

  x(place: Place): number {
    return this.xOfValue(place[this.kind]);
  }

  /** `time` is in nanoseconds since the recording began. The result may lie outside the lane. */
  xOfTime(time: number): number {
    return this.xOfValue(this.kind === "time" ? time : this.convert(time, "time", "position"));
  }

  /** For a time or a position, whichever the axis shows. */
  xOfValue(value: number): number {
    return ((value - this.from[this.kind]) / this.span) * this.width;
  }

  coordinateAt(x: number): Coordinate {
    const value = Math.min(this.from[this.kind] + (x / this.width) * this.span, this.known[this.kind].at(-1) ?? 0);
    return { axis: this.kind, value: Math.round(value) };
  }

  /** The MOMENT there, to a fraction of a pixel. */
  textAt(x: number): string {
    const { value } = this.coordinateAt(x);
    return this.kind === "time" ? timeText(value, this.span / this.width / 4) : eventText(value);
  }

  /** Its other coordinate is an estimate, good for drawing but not for finding a moment. */
  placeOf({ axis, value }: Coordinate): Place {
    if (axis === "time") return { time: value, position: Math.round(this.convert(value, "time", "position")) };
    return { position: value, time: this.convert(value, "position", "time") };
  }

  /** Of ascending places, those in view and one more on each side. */
  visible<T extends Place>(places: T[]): T[] {
    const values = places.map((place) => place[this.kind]);
    const first = Math.max(0, bisectLeft(values, this.from[this.kind]) - 1);
    return places.slice(first, bisectRight(values, this.to[this.kind]) + 1);
  }

  /** The last of the places that are nearest to `x`, if it is within `reach` pixels. */
  nearest<T extends Place>(places: T[], x: number, reach = Infinity): T | undefined {
    let best: T | undefined;
    for (const place of places) {
      const distance = Math.abs(this.x(place) - x);
      if (distance <= reach) [best, reach] = [place, distance];
    }
    return best;
  }

  /** Of ascending places, the last that is not after the pixel at `x`. */
  latestAt<T extends Place>(places: T[], x: number): T | undefined {
    return places.filter((place) => this.x(place) <= x + 0.5).at(-1);
  }

  private get span(): number {
    return Math.max(1, this.to[this.kind] - this.from[this.kind]);
  }

  private convert(value: number, from: AxisKind, to: AxisKind): number {
    const [given, wanted] = [this.known[from], this.known[to]];
    const above = bisectRight(given, value);
    if (above === 0) return wanted[0];
    if (above === given.length) return wanted[above - 1];
    const share = (value - given[above - 1]) / (given[above] - given[above - 1]);
    return wanted[above - 1] + share * (wanted[above] - wanted[above - 1]);
  }
}
