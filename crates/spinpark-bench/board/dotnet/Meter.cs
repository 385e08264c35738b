using System.Diagnostics;
using System.Runtime.InteropServices;
using System.Text.Json;

/// <summary>Measures one round in the three phases of src/meter.rs.</summary>
sealed class Meter(JsonElement phases)
{
    public const int LeadIn = 0, Counted = 1, Timed = 2, Over = 3;

    sealed record Mark(long At, long CpuNs, long Switches);

    public volatile int Due;

    readonly Mark?[] ends = new Mark?[Over];
    readonly List<long> counts = [], waits = [];

    public void Conduct()
    {
        usleep(Micros("lead_in_us"));
        foreach (var (phase, length) in new[] { (Counted, Micros("counted_us")), (Timed, Micros("timed_us")) })
        {
            Due = phase;
            for (long left = length; ;)
            {
                usleep(Math.Max(left, 100));
                if (Volatile.Read(ref ends[phase - 1]) is not Mark start) continue;
                left = length - Nanos(Stopwatch.GetTimestamp() - start.At) / 1000;
                if (left <= length / 10) break;
            }
        }
        Due = Over;
    }

    /// <summary>Marks the end of a phase, unless another thread has.</summary>
    public void End(int phase)
    {
        if (Volatile.Read(ref ends[phase]) is not null) return;
        // struct rusage: two timevals, then fourteen longs, of which the last two count switches.
        var usage = new long[18];
        getrusage(0, usage);
        long cpuNs = (usage[0] + usage[2]) * 1_000_000_000 + (usage[1] + usage[3]) * 1000;
        Interlocked.CompareExchange(ref ends[phase], new Mark(Stopwatch.GetTimestamp(), cpuNs, usage[16] + usage[17]), null);
    }

    public void Add(long count, List<long> waitTicks)
    {
        lock (counts)
        {
            counts.Add(count);
            waits.AddRange(waitTicks);
        }
    }

    public string SampleJson()
    {
        Mark start = ends[LeadIn]!, end = ends[Counted]!;
        long ops = counts.Sum();
        waits.Sort();
        long Quantile(double q) => waits.Count == 0 ? 0 : Nanos(waits[(int)Math.Ceiling(q * waits.Count) - 1]);
        double share = (double)counts.Min() * counts.Count / Math.Max(ops, 1);
        return $"{{\"ops\":{ops},\"wall_ns\":{Nanos(end.At - start.At)},\"cpu_ns\":{end.CpuNs - start.CpuNs},"
            + $"\"switches\":{end.Switches - start.Switches},\"p50_ns\":{Quantile(0.5)},\"p99_ns\":{Quantile(0.99)},"
            + $"\"longest_ns\":{Quantile(1)},\"slowest_share\":{share}}}";
    }

    long Micros(string name) => phases.GetProperty(name).GetInt64();

    static long Nanos(long ticks) => (long)(ticks * (1e9 / Stopwatch.Frequency));

    [DllImport("libc")] static extern int usleep(long micros);
    [DllImport("libc")] static extern int getrusage(int who, [Out] long[] usage);
}

/// <summary>One thread's part in a round. A struct, so that no two share a cache line.</summary>
struct Lap(Meter meter)
{
    readonly List<long> waits = new(4096);
    int phase;
    long counted;

    public bool Next()
    {
        int due = meter.Due;
        if (due != phase) meter.End(due - 1);
        phase = due;
        if (phase == Meter.Counted) counted++;
        return phase != Meter.Over;
    }

    public readonly long Start() => phase == Meter.Timed ? Stopwatch.GetTimestamp() : 0;

    public readonly void Stop(long start)
    {
        if (start != 0) waits.Add(Stopwatch.GetTimestamp() - start);
    }

    public readonly void Finish() => meter.Add(counted, waits);
}
