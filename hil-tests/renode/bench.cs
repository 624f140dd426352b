// The world round the emulated board: belt, switches, serial line and a logic analyser. It also stands in for TIM2,
// whose encoder mode Renode lacks. Each virtual millisecond it waits for the harness: see src/board/device/renode.rs.
using System;
using System.Collections.Generic;
using System.IO;
using Antmicro.Renode.Core;
using Antmicro.Renode.Peripherals.Bus;
using Antmicro.Renode.Peripherals.IRQControllers;
using Antmicro.Renode.Peripherals.Timers;
using Antmicro.Renode.Peripherals.UART;
using Antmicro.Renode.Time;

namespace Antmicro.Renode.Peripherals.Miscellaneous
{
    [AllowedTranslations(AllowedTranslation.WordToDoubleWord)]
    public class ValveBench : IDoubleWordPeripheral, IGPIOReceiver
    {
        public ValveBench(IMachine machine, IUART uart, IGPIOReceiver sensors, IGPIOReceiver switches, NVIC nvic)
        {
            (this.machine, this.uart, this.sensors, this.switches, this.nvic) = (machine, uart, sensors, switches, nvic);
            uart.CharReceived += sent.Add;
            ticker = new LimitTimer(machine.ClockSource, 1000000, this, "belt", limit: TickUs,
                direction: Direction.Ascending, enabled: true, eventEnabled: true, autoUpdate: true);
            ticker.LimitReached += Tick;
            // Renode may serve a timer that was set just ahead only at its next event. This keeps that event near.
            fineTicker = new LimitTimer(machine.ClockSource, 1000000, this, "fine", limit: FineTickUs,
                direction: Direction.Ascending, eventEnabled: true, autoUpdate: true);
        }

        public GPIO IRQ { get; } = new GPIO();

        public void Connect(string stimuli, string responses)
        {
            input = new BinaryReader(new FileStream(stimuli, FileMode.Open, FileAccess.Read, FileShare.ReadWrite));
            output = new BinaryWriter(new FileStream(responses, FileMode.Open, FileAccess.Write, FileShare.ReadWrite));
        }

        public void Reset()
        {
            Array.Clear(registers, 0, registers.Length);
            IRQ.Unset();
        }

        public uint ReadDoubleWord(long offset)
        {
            SyncTime();
            return registers[offset / 4] | (offset == 0 && direction < 0 ? CountsDown : 0);
        }

        public void WriteDoubleWord(long offset, uint value)
        {
            registers[offset / 4] = offset / 4 == Flags ? registers[Flags] & value : value;
            Interrupt();
        }

        public void OnGPIO(int pin, bool high)
        {
            if(high != ((pins >> pin & 1) == 1))
            {
                SyncTime();
                pins ^= 1UL << pin;
                edges.Add((NowNs, pins));
                fineTicker.Enabled = true;
            }
        }

        private ulong NowNs => machine.ClockSource.CurrentValue.Ticks * 1000 / TimeInterval.TicksPerMicrosecond;

        private void SyncTime()
        {
            if(machine.SystemBus.TryGetCurrentCPU(out var cpu))
            {
                cpu.SyncTime();
            }
        }

        private void Interrupt()
        {
            IRQ.Set((registers[Flags] & registers[Interrupts] & Channel3) != 0);
        }

        private void Tick()
        {
            var isCounting = (registers[Control] & 1) == 1 && (registers[SlaveMode] & 7) == BothEncoderEdges;
            if(isCounting && direction != 0)
            {
                registers[Count] += (uint)direction;
                registers[Flags] |= registers[Count] == registers[Compare3] ? Channel3 : 0;
                Interrupt();
                sensors.OnGPIO(1, registers[Count] % TicksPerTooth == 0);
            }
            fineTicker.Enabled = edges.Count > 0 && NowNs < edges[edges.Count - 1].Item1 + 1000 * TickUs;
            if(++ticks % TicksPerStep == 0)
            {
                try
                {
                    Respond();
                    Stimulate();
                }
                catch(IOException)
                {
                    // The harness has gone.
                    System.Diagnostics.Process.GetCurrentProcess().Kill();
                }
            }
        }

        private void Respond()
        {
            output.Write((ulong)(NowNs / 1000));
            output.Write((ulong)registers[Count]);
            output.Write((ulong)sent.Count);
            output.Write(sent.ToArray());
            output.Write((ulong)edges.Count);
            foreach(var (timeNs, levels) in edges)
            {
                output.Write(timeNs);
                output.Write(levels);
            }
            output.Flush();
            sent.Clear();
            edges.Clear();
        }

        private void Stimulate()
        {
            for(var pin = 6; pin <= 9; pin++)
            {
                switches.OnGPIO(pin, input.ReadBoolean());
            }
            sensors.OnGPIO(0, input.ReadBoolean());
            direction = input.ReadSByte();
            switch((Mishap)input.ReadByte())
            {
            case Mishap.Reset:
                machine.RequestReset();
                break;
            case Mishap.Hang:
                nvic.WriteDoubleWord(SysTickControl, 0);
                nvic.WriteDoubleWord(DisableInterrupts, uint.MaxValue);
                break;
            case Mishap.HardFault:
                nvic.SetPendingIRQ(3);
                break;
            case Mishap.DeadAlarm:
                nvic.WriteDoubleWord(DisableInterrupts + 4, 1 << (50 - 32));
                break;
            }
            Array.ForEach(input.ReadBytes(input.ReadByte()), uart.WriteChar);
        }

        private enum Mishap { None, Reset, Hang, HardFault, DeadAlarm }

        private const uint TickUs = 125, FineTickUs = 4, TicksPerStep = 8, TicksPerTooth = 40;
        private const int Control = 0, SlaveMode = 2, Interrupts = 3, Flags = 4, Count = 9, Compare3 = 15;
        private const uint BothEncoderEdges = 3, Channel3 = 1 << 3, CountsDown = 1 << 4;
        private const long SysTickControl = 0x10, DisableInterrupts = 0x180;

        private readonly IMachine machine;
        private readonly IUART uart;
        private readonly IGPIOReceiver sensors, switches;
        private readonly NVIC nvic;
        private readonly LimitTimer ticker, fineTicker;
        private readonly uint[] registers = new uint[256];
        private readonly List<byte> sent = new List<byte>();
        private readonly List<(ulong, ulong)> edges = new List<(ulong, ulong)>();
        private BinaryReader input;
        private BinaryWriter output;
        private ulong ticks, pins;
        private int direction;
    }

    // Renode's own random number generator gives the same numbers after each reset, which the chip's does not.
    public class NoiseSource : IDoubleWordPeripheral
    {
        public uint ReadDoubleWord(long offset) => offset == Data ? (uint)noise.Next() : offset == Status ? Ready : 0;

        public void WriteDoubleWord(long offset, uint value) {}

        public void Reset() {}

        private const uint Status = 4, Data = 8, Ready = 1;
        private readonly Random noise = new Random(1);
    }
}
